"""One CSV file, whose cells DuckDB reads as text, a batch at a time."""

import contextlib
import glob
import io
import os
import re
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from boostcore.data.csv_layout import MOST_LINE_BYTES, compression, find_layout, not_utf8, open_bytes, read_head
from boostcore.extras import import_extra

_SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "preserve_insertion_order": True,
    "temp_directory": "",
    "threads": 1,
}
# With parallel=false, DuckDB would drop without a word whatever follows a quote that is never closed.
_READ = f"""
    FROM read_csv($path, delim=$delimiter, escape=$escape, skip=$skip, columns=$columns, compression=$compression,
        quote='"', header=false, auto_detect=false, allow_quoted_nulls=false, hive_partitioning=false,
        strict_mode=true, store_rejects=true, max_line_size={MOST_LINE_BYTES}, buffer_size={4 * MOST_LINE_BYTES})
"""
_SNIFF_ESCAPE = (
    "SELECT Escape FROM sniff_csv($path, quote='\"', comment='', all_varchar=true, compression=$compression)"
)
_FIRST_FAULT = r"""
    SELECT line, error_type::VARCHAR, csv_line FROM reject_errors
    WHERE NOT regexp_full_match(csv_line, '[\s\x1a,;|]*') ORDER BY line LIMIT 1
"""
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


class MixedLineEnds(ValueError):
    """A fault that may come of having both LF and CRLF, which DuckDB takes only if it lets ragged rows pass too."""


class CsvFile:
    """A column that has no name in the header is left out, and so is a row that has no value."""

    BATCH_CELLS = 2**20

    def __init__(self, path: str, expected: Sequence[str]) -> None:
        self.path, self._duckdb = path, import_extra("duckdb", "cli")
        # DuckDB takes every path for a glob, and one that is not absolute may be taken for a URL.
        self._source = {"path": glob.escape(os.path.abspath(path)), "compression": compression(path) or "none"}
        head = read_head(path)
        self._escape = self._sniff_escape() if '\\"' in head else '"'
        self._layout = find_layout(path, head, expected, self._escape)
        self.delimiter, self.names = self._layout.delimiter, [name for name in self._layout.header if name]
        self._is_first_pass = True
        for place, name in enumerate(self._layout.header):
            if not name and any(any(row[place : place + 1]) for row in self._layout.first_rows):
                warnings.warn(f"Column {place + 1} of {path} has no name, and is left out.", stacklevel=2)

    def tables(self, names: list[str], batch_rows: int) -> Iterator[pa.Table]:
        """Yield at least one table, so that a file of no rows still shows its columns."""
        place_of = {name: place for place, name in enumerate(self._layout.header)}
        n_blank, last_label = 0, None
        for table in self._rows_below_header(batch_rows):
            blank = _blank_rows(table)
            n_blank += pc.sum(blank, min_count=0).as_py()
            table = table.filter(pc.invert(blank)) if pc.any(blank).as_py() else table
            last_label = table.column(0)[-1].as_py() if len(table) else last_label
            yield table.select([place_of[name] for name in names]).rename_columns(names)
        if self._is_first_pass and n_blank:
            warnings.warn(f"Left out {n_blank:,} of the rows of {self.path}, which have no value at all.", stacklevel=2)
        if self._is_first_pass and _TOTAL.fullmatch(last_label or ""):
            warnings.warn(f"The last row of {self.path} starts with {last_label!r}, and is read as data.", stacklevel=2)
        self._is_first_pass = False

    def unify_line_ends(self) -> None:
        """From now on, read a temporary copy whose lines all end in LF."""
        descriptor, copy = tempfile.mkstemp(prefix="boostcore-")
        weakref.finalize(self, os.unlink, copy)
        # Latin-1 passes every byte through.
        with open(descriptor, "w", encoding="latin-1", newline="") as target, open_bytes(self.path) as source:
            shutil.copyfileobj(io.TextIOWrapper(source, "latin-1"), target)
        self._source = {"path": glob.escape(copy), "compression": "none"}

    def _rows_below_header(self, batch_rows: int) -> Iterator[pa.Table]:
        layout = self._layout
        columns = {f"column{place}": "VARCHAR" for place in range(len(layout.header))}
        dialect = {"delimiter": layout.delimiter, "escape": self._escape, "skip": layout.n_skipped, "columns": columns}
        with self._connected() as connection:
            batches = connection.sql(_READ, params=self._source | dialect).to_arrow_reader(batch_rows)
            # The header is read as a row, to be sure that DuckDB has skipped just what stands above it.
            first = next(batches, None)
            found = [] if first is None else [(column[0].as_py() or "").strip() for column in first.columns]
            if found != layout.header:
                raise ValueError(f"{self.path} has a stray quote in or above its header. Remove it.")
            yield pa.Table.from_batches([first]).slice(1)
            yield from (pa.Table.from_batches([batch]) for batch in batches)
            if fault := connection.execute(_FIRST_FAULT).fetchone():
                raise self._faulty_line(*fault)

    def _faulty_line(self, line: int, kind: str, text: str) -> ValueError:
        if kind in ("INVALID UNICODE", "INVALID ENCODING"):
            return not_utf8(f"{self.path}, at line {line},")
        width = len(self._layout.header)
        problem = {
            "MISSING COLUMNS": f"has fewer cells than the header's {width}",
            "TOO MANY COLUMNS": f"has more cells than the header's {width}",
            "UNQUOTED VALUE": "has a quote that is not closed at the end of its cell",
            "LINE SIZE OVER MAXIMUM": f"is longer than {MOST_LINE_BYTES:,} bytes",
        }.get(kind, "is not valid CSV")
        # After a closing quote, a line end of the other kind looks like a stray character.
        error = MixedLineEnds if kind == "UNQUOTED VALUE" and re.search(r'"([\r\n]|$)', text) else ValueError
        return error(f"Line {line} of {self.path} {problem}: {text.strip()[:80]!r}. Mend it or remove it.")

    def _sniff_escape(self) -> str:
        """Spark writes a quote inside a cell as \\", where the standard doubles it."""
        with self._connected() as connection, contextlib.suppress(self._duckdb.InvalidInputException):
            if connection.execute(_SNIFF_ESCAPE, self._source).fetchone() == ("\\",):
                return "\\"
        return '"'

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            with self._duckdb.connect(config=_SETTINGS) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield connection
        except (self._duckdb.Error, OSError, RuntimeError) as error:
            reason = str(error).partition("\n")[0]
            if "interrupted" in reason.lower():
                raise KeyboardInterrupt from None
            if "Out of Memory" in reason:
                raise MemoryError(reason) from error
            if "invalid state" in reason:
                raise MixedLineEnds(f"{self.path} cannot be read as CSV. Look in it for a stray quote.") from error
            raise ValueError(f"{self.path} cannot be read as CSV: {reason}") from error


def _blank_rows(table: pa.Table) -> pa.ChunkedArray:
    if table.num_columns == 1:  # There, "" is how a missing value is told from a blank line.
        return pc.fill_null(pc.utf8_is_space(table.column(0)), True)
    blanks = (pc.fill_null(pc.equal(pc.utf8_trim_whitespace(column), ""), True) for column in table.columns)
    blank = next(blanks)
    while pc.any(blank).as_py() and (more := next(blanks, None)) is not None:
        blank = pc.and_(blank, more)
    return blank
