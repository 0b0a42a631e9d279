"""Reads Universal Binary JSON, as far as XGBoost writes it. An array with a declared type becomes a NumPy array."""

from collections.abc import Iterator
from typing import Any

import numpy as np

MAX_DEPTH = 32

_INTEGERS = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8"}
_NUMBERS = {marker: np.dtype(name) for marker, name in (_INTEGERS | {b"d": ">f4", b"D": ">f8"}).items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def is_ubjson(content: bytes) -> bool:
    """An object's first key starts with the type of its length, where JSON has a quote."""
    return content[:1] == b"{" and content[1:2] in (*_INTEGERS, b"#")


def read_ubjson(content: bytes) -> Any:
    reader = _Reader(content)
    value = reader.value(0)
    if reader.place != len(content):
        raise ValueError(f"it goes on after its end, at byte {reader.place}")
    return value


class _Reader:
    """Every value takes at least a byte, and nothing is set aside for a declared size, so work is bound by the file."""

    def __init__(self, content: bytes) -> None:
        self._content, self.place = content, 0

    def value(self, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        marker = self._take(1)
        if marker == b"{":
            return {self._text(): self.value(depth + 1) for _ in self._entries(b"}")}
        if marker == b"[":
            return self._typed_array() if self._skip(b"$") else [self.value(depth + 1) for _ in self._entries(b"]")]
        if marker == b"S":
            return self._text()
        return _CONSTANTS[marker] if marker in _CONSTANTS else self._numbers(marker, 1).item()

    def _entries(self, closing: bytes) -> Iterator[Any]:
        """Yield once for each entry of a container, which has either a count or a closing marker."""
        return iter(range(self._length())) if self._skip(b"#") else iter(lambda: self._skip(closing), True)

    def _typed_array(self) -> np.ndarray:
        marker = self._take(1)
        if not self._skip(b"#"):
            raise ValueError(f"an array has a type but no count, at byte {self.place}")
        return self._numbers(marker, self._length())

    def _numbers(self, marker: bytes, count: int) -> np.ndarray:
        if marker not in _NUMBERS:
            raise ValueError(f"it has the unknown type {marker!r}, before byte {self.place}")
        return np.frombuffer(self._take(count * _NUMBERS[marker].itemsize), _NUMBERS[marker])

    def _text(self) -> str:
        return self._take(self._length()).decode()

    def _length(self) -> int:
        marker = self._take(1)
        if marker in _INTEGERS:
            length = int.from_bytes(self._take(_NUMBERS[marker].itemsize), "big", signed=marker != b"U")
            if length >= 0:
                return length
        raise ValueError(f"it has a malformed length, before byte {self.place}")

    def _skip(self, marker: bytes) -> bool:
        found = self._content.startswith(marker, self.place)
        self.place += found
        return found

    def _take(self, n_bytes: int) -> bytes:
        start, self.place = self.place, self.place + n_bytes
        if self.place > len(self._content):
            raise ValueError("it is cut short")
        return self._content[start : self.place]
