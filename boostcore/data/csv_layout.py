"""Finds a CSV file's delimiter and header, from its first lines and the names that are expected there.

DuckDB's sniffer knows no names. It splits `1,5;2,5` at the commas, takes a title padded with delimiters for the header,
and skips every row above one that is too long.
"""

import codecs
import csv
import io
import itertools
import string
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

DELIMITERS = ",;\t|"
MOST_LINE_BYTES = 2_000_000
_HEAD_ROWS = 100


@dataclass(frozen=True)
class Layout:
    """`n_skipped` rows stand above the `header`, which is as wide as the table. A column's name may be empty."""

    delimiter: str
    n_skipped: int
    header: list[str]
    first_rows: list[list[str]]

    def fits(self, row: list[str]) -> bool:
        return not any(row) or (len(row) >= len(self.header) and not any(row[len(self.header) :]))


def read_head(path: str) -> str:
    """Return the first whole lines."""
    try:
        with open_bytes(path) as stream:
            start = stream.read(MOST_LINE_BYTES)
        head = codecs.getincrementaldecoder("utf-8-sig")().decode(start)
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error}") from error
    if "\0" in head:
        raise ValueError(f"{path} holds NUL characters, as UTF-16 does. Remove them, or save it as CSV in UTF-8.")
    if len(start) == MOST_LINE_BYTES and not (head := head[: max(head.rfind("\n"), head.rfind("\r")) + 1]):
        raise ValueError(f"{path} starts with a line of more than {MOST_LINE_BYTES:,} bytes.")
    return head


def open_bytes(path: str) -> pa.NativeFile:
    return pa.input_stream(pa.OSFile(path), compression=compression(path))


def compression(path: str) -> str | None:
    return "gzip" if path.lower().endswith(".gz") else None


def not_utf8(path: str) -> ValueError:
    return ValueError(f"{path} is neither Parquet nor UTF-8 text. Save it as CSV in the UTF-8 encoding.")


def find_layout(path: str, head: str, expected: Sequence[str], escape: str) -> Layout:
    """The header is the first row to hold the most of the expected names. Failing those, it is the first full row."""
    if not head.strip(string.whitespace + DELIMITERS):
        raise ValueError(f"{path} is empty.")
    names, candidates = set(expected), []
    for delimiter in DELIMITERS:
        rows = _split_rows(head, delimiter, escape)
        n_filled = [sum(map(bool, row)) for row in rows]
        if not any(n_filled):
            continue
        usual = sorted(count for count in n_filled if count)[sum(map(bool, n_filled)) // 2]
        marks = [(len(names.intersection(row)), count > usual / 2) for row, count in zip(rows, n_filled, strict=True)]
        place = marks.index(max(marks))
        layout = _layout_at(rows, place, delimiter)
        fitting = sum(map(layout.fits, layout.first_rows)) / max(len(layout.first_rows), 1)
        candidates.append(((marks[place][0], n_filled[place] > 1, fitting, n_filled[place]), layout))
    if not candidates:
        raise ValueError(f"{path} does not start with a header of column names.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _split_rows(head: str, delimiter: str, escape: str) -> list[list[str]]:
    lines, rows = io.StringIO(head, newline=""), []
    reader = csv.reader(lines, delimiter=delimiter, escapechar=None if escape == '"' else escape, skipinitialspace=True)
    try:
        for row in itertools.islice(reader, _HEAD_ROWS):
            rows.append([cell.strip() for cell in row])
    except csv.Error:  # A cell too long for Python's reader, which the rows before it can do without.
        return rows
    # The head may end inside a quoted cell.
    return rows[:-1] if len(head) > MOST_LINE_BYTES // 4 and 1 < len(rows) < _HEAD_ROWS else rows


def _layout_at(rows: list[list[str]], place: int, delimiter: str) -> Layout:
    header, below = rows[place], rows[place + 1 :]
    # A delimiter at the end of the header starts a column only if some row fills it.
    while not header[-1] and not any(any(row[len(header) - 1 :]) for row in below):
        header = header[:-1]
    return Layout(delimiter, place, header, below)
