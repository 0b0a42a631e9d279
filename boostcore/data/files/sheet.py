"""Rows of text under a header, as a CSV file or a workbook holds them, less the rows that are not data."""

import itertools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from boostcore.checks.messages import counted
from boostcore.data.files.csv_layout import SheetLayout
from boostcore.data.files.formats import UNNAMED_INDEX
from boostcore.data.files.totals import is_totals_row
from boostcore.schema import Notation

# As Python lists, cells take ten times their room in Arrow.
_LISTED_CELLS = 2**16


class Sheet(ABC):
    """`usual_mark` is the decimal mark that goes with the format, if any does."""

    BATCH_CELLS = 2**20

    def __init__(self, path: str, layout: SheetLayout, usual_mark: Notation | None) -> None:
        self.path, self.usual_mark, self._layout = path, usual_mark, layout
        self.names = [name for name in layout.header if name]
        self.index_names = set(filter(UNNAMED_INDEX.fullmatch, self.names))
        self._ends_in_totals: bool | None = None
        self._n_blank = 0
        for place, name in enumerate(layout.header):
            n_filled = sum(any(row[place : place + 1]) for row in layout.first_rows) if place and not name else 0
            if n_filled > len(layout.first_rows) / 2:
                raise ValueError(f"Column {place + 1} of {path} has no name. Name it, or remove it.")

    @abstractmethod
    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield every row, with the number of its line."""

    def first_cells(self) -> dict[str, list[str]]:
        rows = self._layout.first_rows
        return {name: [row[place] for row in rows if row[place:]] for place, name in enumerate(self._layout.header)}

    def tables(self, names: list[str], batch_rows: int) -> Iterator[pa.Table]:
        """Yield at least one table, so that a file of no rows still shows its columns."""
        place_of = {name: place for place, name in enumerate(self._layout.header)}
        rows, width = self._rows_of_data(), self._layout.width
        for number in itertools.count():
            cells = _flattened(itertools.islice(rows, batch_rows), width)
            starts = np.arange(0, len(cells), width)
            if len(starts) or not number:
                yield pa.table([cells.take(starts + place_of[name]) for name in names], names)
            if len(starts) < batch_rows:
                return

    def _rows_of_data(self) -> Iterator[list[str]]:
        last = None
        for row in itertools.islice(self._full_rows(), self._layout.has_units, None):
            if last is not None:
                yield last
            last = row
        if self._ends_in_totals is None:
            self._ends_in_totals = last is not None and is_totals_row(last, self._full_rows, self.path)
            self._tell_what_is_left_out()
        if last is not None and not self._ends_in_totals:
            yield last

    def _full_rows(self) -> Iterator[list[str]]:
        """Yield the rows below the header, but for blank ones, the header again, and notes under the table."""
        header, width, n_blank = self._layout.header, self._layout.width, 0
        is_after_blank, notes = False, []
        for line, row in itertools.islice(self._numbered_rows(), self._layout.n_skipped + 1, None):
            first = row[0].strip(" \t\x1a") if row else ""
            # In a file of one column, "" is how a missing value is told from a blank line.
            if not (first or "".join(row[1:]).strip() or (width == 1 and row == [""])):
                n_blank, is_after_blank = n_blank + (len(row) > 1), True
            elif is_after_blank and width > 1 and not "".join(row[1:]).strip() and _is_a_note(first, len(row) < width):
                notes.append((line, row))
            else:
                if notes:  # they were not under the table after all
                    yield from (self._checked(*note) for note in notes)
                    notes = []
                is_after_blank = False
                if first.lstrip("\ufeff") != header[0] or not self._repeats_header(row):
                    yield row if len(row) == width == len(header) else self._checked(line, row)
        self._n_blank = n_blank

    def _checked(self, line: int, row: list[str]) -> list[str]:
        n_columns = len(self._layout.header)
        if len(row) == self._layout.width and not "".join(row[n_columns:]).strip():
            return row
        more = len(row) > self._layout.width or "".join(row[n_columns:]).strip()
        raise ValueError(
            f"Line {line} of {self.path} has {'more' if more else 'fewer'} cells than "
            f"{self._describe_width()}: {','.join(row)[:80]!r}. Mend it or remove it."
        )

    def _describe_width(self) -> str:
        width = self._layout.width
        return f"the header's {width}" if width == len(self._layout.header) else f"the {width} of the first rows"

    def _repeats_header(self, row: list[str]) -> bool:
        """Files that were joined end to end have a header each."""
        header = self._layout.header
        return len(header) > 1 and [cell.strip() for cell in row[1 : len(header)]] == header[1:]

    def _tell_what_is_left_out(self) -> None:
        if self._n_blank:
            warnings.warn(f"Left out {counted(self._n_blank, 'blank row')} of {self.path}.", stacklevel=2)
        if self._layout.has_units:
            warnings.warn(f"Left out the first row of {self.path}, which holds units.", stacklevel=2)
        if self._ends_in_totals:
            warnings.warn(f"Left out the last row of {self.path}, which holds totals.", stacklevel=2)


def _is_a_note(cell: str, is_short: bool) -> bool:
    """Whether a row's only cell is such as "Source: ONS", and not a row whose other values are missing."""
    return is_short or (len(cell.split()) > 1 and not cell[0].isdigit())


def _flattened(rows: Iterator[list[str]], width: int) -> pa.Array:
    """Return the cells of all the rows, one row after another."""
    parts = []
    while cells := list(itertools.chain.from_iterable(itertools.islice(rows, _LISTED_CELLS // width + 1))):
        parts.append(pa.array(cells, pa.string()))
    return pa.concat_arrays(parts) if parts else pa.array([], pa.string())
