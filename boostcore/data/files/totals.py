"""Tells the row of totals under a spreadsheet's table from a row of data."""

import math
import re
from collections.abc import Callable, Iterable

import numpy as np

from boostcore.data.text.numbers import read_number

_WORDS = "totals?|totaal|totale|sums?|summe|somme|suma|(ins)?gesamt(summe|ergebnis)?|average|mean"
_LABEL = re.compile(rf"(grand |sub)?({_WORDS}):?")
# Among fewer rows, the last may equal the sum of the others by chance.
_MIN_ROWS_WITHOUT_LABEL = 10


def is_totals_row(last: list[str], all_rows: Callable[[], Iterable[list[str]]], path: str) -> bool:
    """Whether the last of the rows sums up the others, whatever it is labelled."""
    label = next((place for place, cell in enumerate(last) if _LABEL.fullmatch(cell.strip().lower())), None)
    own = _numbers(last)
    if not (n_needed := min(2, own.any(axis=1).sum())):
        return False
    sums, n_terms, n_labelled, may_be_total = np.zeros(own.shape), np.zeros(own.shape, int), 0, own != 0
    for row in all_rows():
        numbers = _numbers(row)
        sums, n_terms = sums + numbers, n_terms + (numbers != 0)
        n_labelled += label is not None and row[label] == last[label]
        # A row of data is soon outweighed by the first rows, which spares adding up the rest.
        may_be_total &= np.abs(sums) <= 3 * np.abs(own)
        if label is None and may_be_total.any(axis=1).sum() < n_needed:
            return False
    above = sums - own

    def count_columns(factor: int, min_terms: int) -> int:
        """Count those in which the rows above add up to `factor` times the last."""
        return int((np.isclose(above, factor * own, rtol=1e-4) & (own != 0) & (n_terms > min_terms)).any(axis=1).sum())

    if label is None:
        return count_columns(1, _MIN_ROWS_WITHOUT_LABEL) >= n_needed
    if n_labelled == 1 and count_columns(1, 2):
        return True
    if count_columns(2, 2):
        raise ValueError(f"{path} has rows of subtotals, above a last row of {last[label]!r}. Remove them all.")
    if n_labelled == 1 and not any(cell.strip() for cell in last[:label]):
        raise ValueError(
            f"The last row of {path} is labelled {last[label]!r}, but does not hold the sums of the rows above. "
            "Remove it, or move it up if it is a row of data."
        )
    return False


def _numbers(row: list[str]) -> np.ndarray:
    """Return each cell's value under the two decimal marks, or 0."""
    values = [read_number(cell.strip().lower())[:2] for cell in row]
    return np.array([[value if math.isfinite(value) else 0 for value in pair] for pair in values], float)
