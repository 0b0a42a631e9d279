"""The labels that XGBoost damaged before its release 3.4.

For a pandas column it counted the labels' characters, and kept only as many bytes of their *spelling*: all of them
joined together. So a label outside ASCII shifted those after it, and the last were lost.
"""

import itertools
from collections.abc import Iterable, Sequence


def fit_remains(labels: Sequence[str], spelling: str, lengths: Sequence[int] | None) -> bool:
    """Whether these labels, in this order and no other, fit what is left of a list that is known to be damaged."""
    if not "".join(labels).startswith(spelling):
        return False
    # A model that 0.1.0 imported has no lengths. A list that XGBoost took from Arrow is whole, and counted in bytes.
    if lengths is None or list(lengths) == _byte_lengths(labels):
        return True
    return list(lengths) == list(map(len, labels)) and len(_remains(spelling, lengths)) == len(labels)


def reveal_damage(unseen: Iterable[str], labels: Sequence[str]) -> bool:
    """Whether one of some unseen texts is what a label was before the damage.

    An old model that a later XGBoost saved again does not say that it is damaged.
    """
    spelling = "".join(labels)
    if spelling.isascii():
        return False
    remains = _remains(spelling, _byte_lengths(labels))
    # Nothing can be told from a label of which nothing is left.
    return any((text[:kept], len(text)) in remains for text in unseen for kept in range(1, len(text) + 1))


def _remains(spelling: str, lengths: Sequence[int]) -> set[tuple[str, int]]:
    """Return how each label begins, and how long it was."""
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return {(spelling[start:stop], stop - start) for start, stop in bounds}


def _byte_lengths(labels: Sequence[str]) -> list[int]:
    return [len(label.encode()) for label in labels]
