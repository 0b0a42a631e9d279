"""Counts, lists, suggestions and users' text as messages word them."""

import difflib
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

# An error must come at once, even from a table of a million columns.
_MAX_COMPARED = 5000
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029"  # control characters, and the ends of lines
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # what changes the direction of the text around it
    r"\ud800-\udfff\ufffe\uffff]"  # what UTF-8 or XML cannot hold
)


def printable(text: str) -> str:
    """Return the text on one line, with Python's escape for each character that could act on a terminal or a picture.

    Unlike `repr`, this leaves alone the joiners and wide spaces that some scripts are written with.
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[Any], most: int = 10) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def suggestion(name: Any, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest spelling, whatever its case, or nothing if none is near."""
    by_lower_case = {each.lower(): each for each in itertools.islice(known, _MAX_COMPARED)}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1) if isinstance(name, str) else []
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def attribute_hints(**replacements: str) -> Callable[[_Class], _Class]:
    """Decorate a class. The names stay absent from it, for `hasattr`, `dir` and type checkers alike."""

    def explain(self: Any, name: str) -> Any:
        if name in replacements:
            raise AttributeError(f"{type(self).__name__} has no {name}. Use {replacements[name]}.")
        # Fails again, but with the first error's own words, such as a property's.
        return object.__getattribute__(self, name)

    def decorate(cls: _Class) -> _Class:
        cls.__getattr__ = explain  # type: ignore[attr-defined]
        return cls

    return decorate
