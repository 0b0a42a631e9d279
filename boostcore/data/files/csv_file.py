"""One CSV file, in any usual encoding, compression and dialect."""

import contextlib
import csv
import io
import itertools
import math
import re
from collections.abc import Generator, Iterator, Sequence
from typing import IO, Any

import charset_normalizer
import pyarrow as pa
import pyarrow.csv
from xopen import xopen

from boostcore.data.files.csv_layout import HEAD_ROWS, find_layout
from boostcore.data.files.sheet import Sheet
from boostcore.schema import Notation

MAX_LINE_LENGTH = 2_000_000
_DELIMITERS = {",": Notation.DECIMAL_POINT, ";": Notation.DECIMAL_COMMA, "\t": None, "|": None}
# What Excel writes in the Americas and western Europe. Short text in any other encoding cannot be told from these.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 2**20
# Read as Windows-1252, Cyrillic and Chinese score above this, and a column of euro signs below it.
_MAX_CHAOS = 0.5
# Spark writes a quote inside a cell as \", where the standard doubles it.
_ESCAPED_QUOTE = re.compile(r'\\"(?![",;\t|\r\n])')


class CsvFile(Sheet):
    """Python's own reader makes the first pass, since faster ones pass over an unclosed quote or a cell too many.

    If that shows every line below the header to be one row of data, Arrow makes the later passes.
    """

    def __init__(self, path: str, expected: Sequence[str]) -> None:
        self.path, self._encoding = path, _find_encoding(path)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
        with contextlib.closing(self._lines()) as lines:
            head = list(itertools.islice(lines, 2 * HEAD_ROWS))
        dialects = {delimiter: _dialect("".join(head), delimiter) for delimiter in _DELIMITERS}
        layouts = {mark: find_layout(_first_rows(head, dialect), expected) for mark, dialect in dialects.items()}
        candidates = {mark: layout for mark, layout in layouts.items() if layout is not None}
        if len(candidates) < len(layouts) and not "".join(head).strip(" \r\n" + "".join(_DELIMITERS)):
            raise ValueError(f"{path} is empty.")
        if not candidates:
            raise ValueError(f"{path} does not start with a header of column names.")
        delimiter = max(candidates, key=lambda mark: candidates[mark].plausibility)
        self._dialect, self._n_lines, self._has_a_row_a_line = dialects[delimiter], 0, False
        super().__init__(path, candidates[delimiter], _DELIMITERS[delimiter])

    def tables(self, names: list[str], batch_rows: int) -> Iterator[pa.Table]:
        if self._has_a_row_a_line:
            yield from self._tables_by_arrow(names, batch_rows)
            return
        n_rows = 0
        for table in super().tables(names, batch_rows):
            n_rows += len(table)
            yield table
        n_lines_below = self._n_lines - self._layout.n_skipped - 1
        self._has_a_row_a_line = 0 < n_rows == n_lines_below and not self._dialect["skipinitialspace"]

    def _tables_by_arrow(self, names: list[str], batch_rows: int) -> Iterator[pa.Table]:
        place_of = {name: str(place) for place, name in enumerate(self._layout.header)}
        all_places, places = list(map(str, range(self._layout.width))), [place_of[name] for name in names]
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._dialect["delimiter"], escape_char=self._dialect["escapechar"] or False
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string()), include_columns=places)
        lines = itertools.islice(self._lines(), self._layout.n_skipped + 1, None)
        while block := "".join(itertools.islice(lines, batch_rows)).encode():
            reading = pyarrow.csv.ReadOptions(
                use_threads=False, block_size=min(len(block), 2**30), column_names=all_places
            )
            yield pyarrow.csv.read_csv(pa.BufferReader(block), reading, parsing, as_text).rename_columns(names)

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        reader, line = csv.reader(self._lines(), strict=True, **self._dialect), 0
        try:
            for row in reader:
                yield line + 1, row
                line = reader.line_num
            self._n_lines = line
        except csv.Error:
            raise ValueError(
                f"Line {line + 1} of {self.path} has a quote that is not closed at the end of its cell. "
                "Mend it or remove it."
            ) from None

    def _lines(self) -> Generator[str, None, None]:
        with _opened(self.path) as stream:
            text = io.TextIOWrapper(stream, self._encoding, newline="")
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), start=1):
                if len(line) == MAX_LINE_LENGTH:
                    raise ValueError(f"Line {number} of {self.path} is longer than {MAX_LINE_LENGTH:,} characters.")
                if "\0" in line:
                    raise ValueError(f"{self.path} holds NUL characters. Remove them, or save it as CSV in UTF-8.")
                yield line.lstrip("\ufeff")


@contextlib.contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    try:
        with xopen(path, "rb", threads=0) as stream:
            yield stream
    except UnicodeError:
        raise _unknown_encoding(path) from None
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # each decompressor has an error class of its own
        raise ValueError(f"{path} cannot be read: {error}") from error


def _find_encoding(path: str) -> str:
    """Only bytes outside ASCII show it, however far down the first of them are."""
    with _opened(path) as stream:
        sample = next((block for block in iter(lambda: stream.read(_SAMPLE_BYTES), b"") if not block.isascii()), b"")
    if len(sample) == _SAMPLE_BYTES:  # it may end inside a character
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"))]
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    # Bytes are not valid Unicode by chance, however odd their text, but nearly any are valid Windows-1252.
    match = min(matches, key=lambda each: each.encoding == "cp1252", default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > _MAX_CHAOS):
        raise _unknown_encoding(path)
    return match.encoding


def _unknown_encoding(path: str) -> ValueError:
    return ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252 throughout. Save it as CSV in UTF-8.")


def _dialect(head: str, delimiter: str) -> dict[str, Any]:
    return {
        "delimiter": delimiter,
        "escapechar": "\\" if _ESCAPED_QUOTE.search(head) else None,
        # Otherwise the spaces stay, since a model may know "Rye" and " Rye" apart.
        "skipinitialspace": f'{delimiter} "' in head,
    }


def _first_rows(lines: list[str], dialect: dict[str, Any]) -> list[list[str]]:
    rows: list[list[str]] = []
    with contextlib.suppress(csv.Error):  # under the wrong delimiter, or where the lines end inside a cell
        rows.extend(itertools.islice(csv.reader(lines, **dialect), HEAD_ROWS))
    return rows
