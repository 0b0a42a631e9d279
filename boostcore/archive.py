"""The container of every file that boostcore saves.

It is an uncompressed zip of `header.json` and one member of raw little-endian values for each array. The zip's
comment, which ends the file, holds the SHA-256 of every byte before the digest itself.
"""

import contextlib
import hashlib
import io
import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

_SEAL = b"boostcore sha256 "
_DIGEST_LENGTH = 64
_SEAL_LENGTH = len(_SEAL) + _DIGEST_LENGTH


def pack(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
    """Return the archive's bytes, which depend on nothing but the arguments."""
    members = {"header.json": json.dumps({**header, "shapes": {name: arrays[name].shape for name in arrays}}).encode()}
    for name, array in arrays.items():
        members[f"{name}.bin"] = array.astype(array.dtype.newbyteorder("<")).tobytes()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in members.items():
            zipped.writestr(zipfile.ZipInfo(name), content)
        zipped.comment = _SEAL.ljust(_SEAL_LENGTH)
    body = buffer.getvalue()[:-_DIGEST_LENGTH]
    return body + hashlib.sha256(body).hexdigest().encode()


class Archive:
    """A packed archive whose checksum holds. What it contains is for the caller to validate."""

    def __init__(self, content: bytes) -> None:
        _check_seal(content)
        if hashlib.sha256(memoryview(content)[:-_DIGEST_LENGTH]).hexdigest().encode() != content[-_DIGEST_LENGTH:]:
            raise ValueError("its checksum does not match, so it was altered or damaged")
        self._zipped = zipfile.ZipFile(io.BytesIO(content))
        self.header: dict[str, Any] = json.loads(self._member("header.json"))

    def array(self, name: str, dtype: type) -> np.ndarray:
        values = np.frombuffer(self._member(f"{name}.bin"), np.dtype(dtype).newbyteorder("<"))
        return values.astype(dtype).reshape(self.header["shapes"][name])

    def _member(self, name: str) -> bytes:
        # A compressed member could unpack to any size.
        if self._zipped.getinfo(name).compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed")
        return self._zipped.read(name)


def _check_seal(content: bytes) -> None:
    if not content[-_SEAL_LENGTH:].startswith(_SEAL):
        raise ValueError("it is cut short, or was not saved by boostcore")


def read_sealed(path: str | os.PathLike[str]) -> bytes:
    """Return a file's bytes, after a look at its end that refuses a large foreign file without reading it."""
    with open(path, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _SEAL_LENGTH, 0))
        _check_seal(file.read())
        file.seek(0)
        return file.read()


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file whole, or leave it as it was."""
    target = Path(path).resolve()
    draft = target.with_name(f".boostcore-{secrets.token_hex(8)}")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(OSError):  # There may be no old file, or no modes on this file system.
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)
