"""Tells the row of totals under a spreadsheet's table from a row of data."""

import math
import re
from collections.abc import Callable, Iterator

from boostcore.data.text.numbers import Number, read_number

_WORDS = "totals?|totaal|totale|sums?|summe|somme|suma|(ins)?gesamt(summe|ergebnis)?|average|mean"
_LABEL = re.compile(rf"(grand |sub)?({_WORDS})( général)?:?")


def is_totals_row(last: list[str], all_rows: Callable[[], Iterator[list[str]]], path: str) -> bool:
    """Whether the last of the rows sums up the others. Only one that has such a label, or starts blank, is checked."""
    cells = [cell.strip().lower() for cell in last]
    label = next((place for place, cell in enumerate(cells) if _LABEL.fullmatch(cell)), None)
    numbers = {place: number[:2] for place, cell in enumerate(cells) if _is_nonzero(number := read_number(cell))}
    has_other_text = any(
        cell and place != label and place not in numbers and cell != "0" for place, cell in enumerate(cells)
    )
    if not numbers or (label is None and (cells[0] or has_other_text)):
        return False

    # Each column's sum and count under both decimal marks, and the last row is among them.
    sums = {(place, mark): [0.0, 0] for place in numbers for mark in (0, 1)}
    n_labelled = 0
    for row in all_rows():
        n_labelled += label is not None and row[label].strip().lower() == cells[label]
        for place in numbers:
            for mark, value in enumerate(read_number(row[place].strip().lower())[:2]):
                if value and not math.isnan(value):
                    sums[place, mark][0] += value
                    sums[place, mark][1] += 1

    def count_matches(times: int) -> int:
        """Count the columns in which the rows above add up to so many times the last."""
        return len({
            place
            for (place, mark), (total, count) in sums.items()
            if count > 2 and math.isclose(total, (times + 1) * numbers[place][mark], rel_tol=1e-4)
        })  # fmt: skip

    if label is None:
        return count_matches(1) == len(numbers) and all(count > 10 for _, count in sums.values() if count)
    if n_labelled == 1 and count_matches(1):
        return True
    if count_matches(2):
        raise ValueError(f"{path} has rows of subtotals, above a last row of {last[label]!r}. Remove them all.")
    if n_labelled == 1 and not (label > 0 and has_other_text):
        raise ValueError(
            f"The last row of {path} is labelled {last[label]!r}, but does not hold the sums of the rows above. "
            "Remove it, or move it up if it is a row of data."
        )
    return False


def _is_nonzero(number: Number) -> bool:
    return any(abs(value) > 0 for value in number[:2])
