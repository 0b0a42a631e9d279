"""Finds the files of a table from names, globs and folders, and the columns that their folders' names hold."""

import contextlib
import errno
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from boostcore.data.text.numbers import Form
from boostcore.data.text.readings import Readings

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# Such a table keeps the files of rows that were since deleted or changed.
_VERSIONED_TABLES = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def find_files(paths: Paths) -> list[str]:
    """Return the files in the order given, and a glob's in order of name. A name that exists is never a glob."""
    found: list[str] = []
    for given in [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]:
        matches = [given] if os.path.exists(given) else sorted(glob.glob(given, recursive=True))
        if not matches:
            raise FileNotFoundError(errno.ENOENT, "No such file", given)
        found += [path for match in matches for path in (_files_in(match) if os.path.isdir(match) else [match])]
    if not found:
        raise ValueError("The list of files is empty.")
    for path in found:
        if not os.path.isfile(path):
            raise ValueError(f"{path} is a pipe or a device, which cannot be read twice. Save the data to a file.")
    path, count = Counter(map(os.path.realpath, found)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path} is among the files more than once.")
    return found


def partition_values(paths: Sequence[str], expected: Sequence[str]) -> list[dict[str, pa.Scalar]]:
    """Return for each file the columns that folders such as `region=north` give it.

    A folder that all of the files share may lie above the table, so it counts only if its column is `expected`.
    """
    paths = [os.path.abspath(path) for path in paths]
    options = ds.FileSystemFactoryOptions(partitioning=ds.HivePartitioning.discover())
    factory = ds.FileSystemDatasetFactory(pyarrow.fs.LocalFileSystem(), paths, ds.ParquetFileFormat(), options)
    names = factory.inspect(fragments=0).names
    # As text, since Arrow would make 7 of 007, and text of true.
    partitioning = ds.HivePartitioning(pa.schema(dict.fromkeys(names, pa.string())))
    found = [ds.get_partition_keys(partitioning.parse(path)) for path in paths]
    columns = {name: [keys.get(name) for keys in found] for name in names}
    kept = {name: _typed(cells) for name, cells in columns.items() if name in expected or len(set(cells)) > 1}
    return [{name: column[place] for name, column in kept.items()} for place in range(len(paths))]


def _typed(cells: list[str | None]) -> pa.Array:
    forms = set(Readings(cells).forms.tolist()) - {Form.MISSING}
    types = {Form.INTEGER: pa.int64(), Form.BOOLEAN: pa.bool_()}
    with contextlib.suppress(pa.ArrowInvalid):  # a word such as NA stands among the numbers
        if len(forms) == 1 and (form := forms.pop()) in types:
            return pa.array(cells, pa.string()).cast(types[form])
    return pa.array(cells, pa.string())


def _files_in(folder: str) -> list[str]:
    """Return all but such as _SUCCESS and hidden files, with part.2 before part.10, as Dask wrote them."""
    for mark, name in _VERSIONED_TABLES.items():
        if glob.glob(mark, root_dir=folder):
            raise ValueError(f"{folder} is a {name} table, whose files hold old rows too. Export it as Parquet.")
    files = ds.dataset(os.path.abspath(folder), schema=pa.schema([])).files
    if not files:
        raise ValueError(f"The folder {folder} holds no files.")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path))
