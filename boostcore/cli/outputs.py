"""Writes tables as CSV or Parquet."""

import errno
import gzip
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from boostcore.storage.atomic import atomic_writer, require_writable

_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_SIGNED_NUMBER = r"^[-+]\d*[.,]?\d+([eE][-+]?\d+)?$"
# A spreadsheet may split at semicolons or tabs, and what follows one would start a cell.
_NEEDS_QUOTES = r'[",;\t\r\n]'


def check_output(path: str, inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, a path that cannot be written or that would replace an input."""
    target = os.path.realpath(path)
    for given in inputs:
        both_exist = os.path.exists(target) and os.path.exists(given)
        if os.path.samefile(target, given) if both_exist else target == os.path.realpath(given):
            raise ValueError(f"{path} is also an input, and would be overwritten. Choose another name.")
    require_writable(path)
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device needs no room in its folder.
        return
    if not os.path.isdir(folder := os.path.dirname(target)):
        raise FileNotFoundError(errno.ENOENT, "No such folder", os.path.dirname(path))
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


def write_file(tables: Iterator[pa.Table], path: str) -> int:
    """Write the whole file or none of it, and return the number of rows."""
    with atomic_writer(path) as file:
        if path.lower().endswith((".parquet", ".pq")):
            return _write_parquet(tables, file)
        if not path.lower().endswith(".gz"):
            return write_csv(tables, file)
        with gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped:
            return write_csv(tables, zipped)


def write_csv(tables: Iterator[pa.Table], file: Any) -> int:
    first, n_rows = next(tables), 0
    header = _cells(pa.array(first.column_names), "header").to_pylist()
    for table in itertools.chain([first], tables):
        columns = [_cells(table[name], name) for name in table.column_names]
        lines = [",".join(header)] * (table is first) + pc.binary_join_element_wise(*columns, ",").to_pylist()
        unwritten = memoryview("\n".join([*lines, ""]).encode())
        while unwritten:  # Standard output may be unbuffered, and take only a part.
            unwritten = unwritten[file.write(unwritten) :]
        n_rows += len(table)
    return n_rows


def _cells(column: Any, name: str) -> Any:
    try:
        cells = column.cast(pa.string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise ValueError(f"Column {name!r} holds {column.type}, which CSV cannot. Write a .parquet file.") from None
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return cells
    is_number = pc.match_substring_regex(cells, _SIGNED_NUMBER)
    is_formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), is_number)
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, _NEEDS_QUOTES), quoted, cells)


def _write_parquet(tables: Iterator[pa.Table], file: IO[bytes]) -> int:
    first, n_rows = next(tables), 0
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
                raise ValueError(f"A kept column has different types in different files: {error}") from error
            n_rows += len(table)
    return n_rows
