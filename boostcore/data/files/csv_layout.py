"""Finds the header among a sheet's first rows, from the names that are expected there.

A library's sniffer knows no names. It splits `1,5;2,5` at the commas, and takes a title for the header.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from boostcore.data.text.numbers import NO_NUMBER, is_known, read_number

HEAD_ROWS = 100


@dataclass(frozen=True)
class SheetLayout:
    """`n_skipped` rows stand above the `header`, in which a column's name may be empty.

    `n_expected` counts the expected names in the header, and `first_rows` are those below it that hold anything.
    """

    n_skipped: int
    header: list[str]
    n_expected: int
    first_rows: list[list[str]]

    @property
    def width(self) -> int:
        """The cells in each row, which are more than the header's if every row ends in a delimiter."""
        lengths = Counter(len(row) for row in self.first_rows if self._fits(row))
        return max(lengths, key=lambda length: (lengths[length], -length), default=len(self.header))

    @property
    def has_units(self) -> bool:
        """Whether the first row holds only units or dashes, each above a number."""
        if len(self.first_rows) < 2 or len(self.header) < 2 or not self._fits(self.first_rows[0]):
            return False
        pairs = zip(*self.first_rows[:2], strict=False)
        filled = [(cell.strip("()[]").lower(), below.lower()) for cell, below in pairs if cell]
        return all((cell == "-" or is_known(cell)) and read_number(below) is not NO_NUMBER for cell, below in filled)

    @property
    def plausibility(self) -> tuple[float, ...]:
        """A key that is greatest for the right way of splitting a file."""
        n_names = sum(map(bool, self.header))
        fitting = sum(map(self._fits, self.first_rows)) / max(len(self.first_rows), 1)
        return self.n_expected, n_names > 1, fitting, n_names

    def _fits(self, row: list[str]) -> bool:
        return len(row) >= len(self.header) and not any(row[len(self.header) :])


def find_layout(head: Sequence[Sequence[str]], expected: Sequence[str]) -> SheetLayout | None:
    """The header is the first row to hold the most of the expected names. Failing those, it is the first full row."""
    rows, names = [[cell.strip() for cell in row] for row in head], set(expected)
    n_filled = [sum(map(bool, row)) for row in rows]
    if not any(n_filled):
        return None
    usual = sorted(filter(None, n_filled))[sum(map(bool, n_filled)) // 2]
    marks = [(len(names.intersection(row)), count > usual / 2) for row, count in zip(rows, n_filled, strict=True)]
    place = marks.index(max(marks))
    header, below = rows[place], list(filter(any, rows[place + 1 :]))
    # A delimiter at the end of the header starts a column only if some row fills it.
    while not header[-1] and not any(any(row[len(header) - 1 :]) for row in below):
        header = header[:-1]
    return SheetLayout(place, header, marks[place][0], below)
