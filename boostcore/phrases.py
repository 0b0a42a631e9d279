"""Counts, lists and suggestions as messages word them."""

import difflib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

# An error must come at once, even from a table of a million columns.
_MOST_COMPARED = 5000


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[Any], most: int = 10) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def suggestion(name: Any, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest spelling, whatever its case, or nothing if none is near."""
    by_lower_case = {each.lower(): each for each in itertools.islice(known, _MOST_COMPARED)}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1) if isinstance(name, str) else []
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
