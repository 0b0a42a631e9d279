"""Reads Parquet and CSV files in batches, as Arrow tables."""

from __future__ import annotations

import errno
import glob
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from boostcore.data.inference import find_columns
from boostcore.extras import import_extra
from boostcore.phrases import listed, suggestion

import_extra("pyarrow", "cli")

from boostcore.data.csv_file import CsvFile  # noqa: E402
from boostcore.data.csv_types import FileSpellings, Wanted, choose_spellings  # noqa: E402
from boostcore.data.parquet_file import ParquetFile, is_parquet  # noqa: E402

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS = 2**11, 2**17


class Batch(NamedTuple):
    """The same rows twice: as typed values, and as the file has them, which in CSV is as text."""

    values: Any
    written: Any


class Files:
    """Files of one format that together hold one table. The `expected` names mark a CSV file's header."""

    def __init__(self, paths: Paths, expected: Sequence[str]) -> None:
        self.paths = find_files(paths)
        formats = {is_parquet(path): path for path in self.paths}
        if len(formats) > 1:
            raise ValueError(f"{formats[True]} is Parquet and {formats[False]} is not. Give files of one format.")
        self.are_csv = False in formats
        self._files: list[Any] = [CsvFile(path, expected) if self.are_csv else ParquetFile(path) for path in self.paths]
        self.names: list[str] = self._files[0].names

    def require(self, names: Iterable[str]) -> None:
        """Check that every file has each of these columns, once."""
        names = list(names)
        for file in self._files:
            counts = Counter(file.names)
            if absent := [name for name in names if not counts[name]]:
                hint = suggestion(absent[0], sorted(counts.keys() - names)) if len(absent) == 1 else ""
                raise ValueError(
                    f"{file.path} has no column {listed(absent)}. Its columns are {listed(file.names)}.{hint}"
                )
            if repeated := [name for name in names if counts[name] > 1]:
                raise ValueError(f"{file.path} has more than one column named {repeated[0]!r}. Give each its own name.")

    def all_names(self) -> list[str]:
        """Return the columns that any of the files has."""
        return list(dict.fromkeys(name for file in self._files for name in file.names))

    def reader(self, wanted: Mapping[str, Wanted], as_written: Sequence[str] = ()) -> Reader:
        """Prepare to read these columns. CSV is read through once here, to settle each column's type."""
        self.require([*wanted, *as_written])
        spellings = choose_spellings(self._files, wanted, _tables) if self.are_csv else {}
        return Reader(self._files, list(wanted), as_written, spellings)


@dataclass(frozen=True)
class Reader:
    """Each iteration is a fresh pass over the rows, in their order."""

    files: Sequence[Any]
    names: Sequence[str]
    as_written: Sequence[str]
    spellings: Mapping[Any, FileSpellings]

    def __iter__(self) -> Iterator[Batch]:
        for file in self.files:
            for table in _tables(file, list(dict.fromkeys([*self.names, *self.as_written]))):
                values = table.select(self.names)
                yield Batch(self.spellings[file].read(values) if self.spellings else values, table)

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    def only(self, name: str) -> Reader:
        return Reader(self.files, [name], (), self.spellings)


def _tables(file: Any, names: list[str]) -> Iterator[Any]:
    n_rows = file.BATCH_CELLS // max(len(file.names), 1)
    return file.tables(names, min(max(n_rows, _FEWEST_BATCH_ROWS), _MOST_BATCH_ROWS))


@dataclass(frozen=True)
class Roles:
    """The columns that are not features."""

    target: str
    sample_weight: str | None = None
    offset: str | None = None
    query_id: str | None = None

    def __post_init__(self) -> None:
        for role, name in vars(self).items():
            if not isinstance(name, str) and (name is not None or role == "target"):
                raise TypeError(f"{role} must be the name of a column, not a {type(name).__name__}.")
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"The target, weight, offset and query must be different columns: {listed(self.names)}.")

    @property
    def names(self) -> list[str]:
        return [name for name in vars(self).values() if name is not None]

    def wanted(self, target: Wanted) -> dict[str, Wanted]:
        kinds = [target, Wanted.NUMBERS, Wanted.NUMBERS, Wanted.CATEGORIES]
        return {name: kind for name, kind in zip(vars(self).values(), kinds, strict=True) if name is not None}

    def split(self, table: Any) -> tuple[Any, ...]:
        """Return `(X, y, sample_weight, None, query_id)`. The offset stays in X, so that the model learns its name."""
        taken = [self.target, self.sample_weight, None, self.query_id]
        X = table.drop_columns([name for name in taken if name is not None])
        return X, *(None if name is None else table.column(name) for name in taken)


def labelled_batches(
    paths: Paths,
    *,
    target: str,
    sample_weight: str | None = None,
    offset: str | None = None,
    query_id: str | None = None,
    ignore: Iterable[str] = (),
    categorical_features: Iterable[Any] | None = None,
) -> Callable[[], Iterator[tuple[Any, ...]]]:
    """Return what `Dataset.from_batches` takes."""
    roles = Roles(target, sample_weight, offset, query_id)
    files = Files(paths, roles.names)
    batches = files.reader(training_features(files, roles, ignore, categorical_features) | roles.wanted(Wanted.TARGET))
    return lambda: (roles.split(batch.values) for batch in batches)


def training_features(
    files: Files, roles: Roles, ignore: Iterable[str], categorical_features: Iterable[Any] | None
) -> dict[str, Wanted]:
    """Return every column that has no role and is not ignored."""
    files.require(roles.names)
    names, ignored = files.all_names(), [ignore] if isinstance(ignore, str) else list(ignore)
    if unknown := [name for name in ignored if name not in names]:
        hint = suggestion(unknown[0], names)
        raise ValueError(f"There is no column {listed(unknown)} to ignore. The columns are {listed(names)}.{hint}")
    left_out = {*roles.names, *ignored}
    features = [name for name in names if name not in left_out]
    if not features:
        raise ValueError(f"{files.paths[0]} has no column to learn from, only {listed(names)}.")
    categorical = find_columns(features, categorical_features, "categorical_features")
    return {name: Wanted.CATEGORIES if place in categorical else Wanted.ANY for place, name in enumerate(features)}


def find_files(paths: Paths) -> list[str]:
    """Return the files in the order given, and a glob's in order of name. A name that exists is never a glob."""
    found: list[str] = []
    for given in [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]:
        matches = [given] if os.path.exists(given) else sorted(glob.glob(given, recursive=True))
        if not matches:
            raise FileNotFoundError(errno.ENOENT, "No such file", given)
        found += matches
    if not found:
        raise ValueError("The list of files is empty.")
    for path in found:
        if os.path.isdir(path):
            raise ValueError(f"{path} is a folder. Name its files, as in {os.path.join(path, '*.parquet')!r}.")
        if not os.path.isfile(path):
            raise ValueError(f"{path} is a pipe or a device, which cannot be read twice. Save the data to a file.")
    path, count = Counter(map(os.path.realpath, found)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path} is among the files more than once.")
    return found
