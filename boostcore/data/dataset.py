"""Training data, binned once for any number of fits."""

from __future__ import annotations

import dataclasses
import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from boostcore.archive import blaming
from boostcore.atomic import replacing
from boostcore.data.batches import Batches
from boostcore.data.binned import Binning, check_max_bins, check_max_categories
from boostcore.data.binning import MAX_BINS
from boostcore.data.dataset_file import FORMAT, read_dataset, write_dataset
from boostcore.data.inference import find_columns, infer_schema
from boostcore.data.row_order import first_index, require_same_order
from boostcore.data.rows import Contents, Labelled, Rows
from boostcore.data.streaming import BatchBinner, bin_tables
from boostcore.data.tables import Table
from boostcore.data.targets import check_target, read_vector
from boostcore.limits import MAX_CATEGORIES
from boostcore.phrases import counted
from boostcore.runtime import team
from boostcore.runtime.share import Share
from boostcore.runtime.spill import spilling
from boostcore.runtime.threads import count_threads
from boostcore.schema import Schema

_Path = str | os.PathLike[str]
# Validation data take the training data's bins, so serving as such needs the values again. They are in batches, or in
# a table, perhaps only in some of its rows.
_Source = Batches | tuple[Table, np.ndarray | None] | None


class Dataset:
    """Features, target and weights, checked and binned. It is immutable, and pickles.

    Parameters
    ----------
    X : array, frame, sparse matrix, list of rows, or mapping of names to columns
        Numbers, booleans, dates, text and categories, any of which may be missing.
    y : vector
        Numbers, or class labels of any type.
    sample_weight : vector, optional
        Relative weights. A row of weight 0 is as if absent.
    offset : vector, or the name of a column of X, optional
        A known part of the raw score, such as the log of an exposure. A named column is kept out of the features.
    query_id : vector, optional
        For ranking: the query of each row, in any order.
    categorical_features : list of names or positions, or boolean mask, optional
        Columns to treat as categories, besides those of text or of a categorical type.
    max_categories : int, default 65535
        A column keeps this many of its most frequent categories. The rest count as missing.
    max_bins : int, default 255
        The most bins for a column's values, from 2 to 255. Missing values have one more.
    n_jobs : int, optional
        Threads to bin with. By default, the usable cores.

    Examples
    --------
    >>> import boostcore
    >>> data = boostcore.Dataset({"rooms": [1, 2, 4], "town": ["Ely", "Rye", "Ely"]}, [90, 150, 280])
    >>> data.subset([0, 2])
    <Dataset of 2 rows and 2 features>
    """

    # The rows' pandas index, which a target or groups that come later must not contradict.
    _index: Any = None

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        query_id: Any = None,
        categorical_features: Iterable[Any] | None = None,
        max_categories: int = MAX_CATEGORIES,
        max_bins: int = MAX_BINS,
        n_jobs: int | None = None,
    ) -> None:
        max_bins, n_threads = check_max_bins("max_bins", max_bins), count_threads(n_jobs)
        max_categories = check_max_categories("max_categories", max_categories)
        given = Labelled.read(X, y, sample_weight, offset, query_id)
        categorical = find_columns(given.table.all_names(), categorical_features, "categorical_features")
        schema = infer_schema(given.table, categorical, max_categories, given.offset_source)
        binning = Binning.learn(given.table, schema, max_bins, n_threads)
        rows = given.with_columns(binning.apply(given.table, n_threads))
        self._hold(Contents(binning, max_categories, rows, given.n_given, given.kept), (given.table, None), None)
        self._index = first_index(X=X, y=y)

    @classmethod
    def from_batches(
        cls,
        make_batches: Callable[[], Iterable[tuple[Any, ...]]],
        *,
        cache_dir: _Path | None = None,
        offset: str | None = None,
        categorical_features: Iterable[Any] | None = None,
        max_categories: int = MAX_CATEGORIES,
        max_bins: int = MAX_BINS,
        n_jobs: int | None = None,
    ) -> Dataset:
        """Bin rows that come in batches. The result is that of one table of them all, whatever the batches' sizes.

        Parameters
        ----------
        make_batches : function
            Returns a fresh iterator of `(X, y)`, to which `sample_weight`, `offset` and `query_id` may be added in
            that order. It is called at least twice, and must give the same rows each time.
        cache_dir : path, optional
            Keep the bins, and all that a fit holds for each row, in memory-mapped files under this folder. They
            vanish with the Dataset; `save` keeps it. By default they stay in memory.
        offset : str, optional
            The column of X that holds the offset.
        categorical_features, max_categories, max_bins, n_jobs
            As for `Dataset`.

        Examples
        --------
        >>> import boostcore
        >>> boostcore.Dataset.from_batches(lambda: (([[day], [day + 0.5]], [0, 1]) for day in range(3)))
        <Dataset of 6 rows and 1 feature>
        """
        batches = Batches(make_batches, offset, count_threads(n_jobs))
        return cls._from_passes(batches, None, cache_dir, categorical_features, max_categories, max_bins, n_jobs)

    @classmethod
    def from_files(
        cls,
        paths: _Path | Iterable[_Path],
        *,
        target: str,
        cache_dir: _Path | None = None,
        sample_weight: str | None = None,
        offset: str | None = None,
        query_id: str | None = None,
        ignore: Iterable[str] = (),
        categorical_features: Iterable[Any] | None = None,
        max_categories: int = MAX_CATEGORIES,
        max_bins: int = MAX_BINS,
        n_jobs: int | None = None,
    ) -> Dataset:
        """Bin Parquet, Feather, CSV or Excel files, a batch at a time. This needs the `cli` extra.

        Parameters
        ----------
        paths : path, list of paths, glob or folder
        target, sample_weight, offset, query_id : str
            The columns that hold them, which are kept out of the features.
        ignore : list of str, optional
            Further columns to leave out.
        cache_dir, categorical_features, max_categories, max_bins, n_jobs
            As for `from_batches`.

        Examples
        --------
        >>> import boostcore, pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = (path := pathlib.Path(folder, "sales.csv")).write_text("id,town,price\\n1,Ely,90\\n2,Rye,150\\n")
        ...     boostcore.Dataset.from_files(path, target="price", ignore=["id"])
        <Dataset of 2 rows and 1 feature>
        """
        from boostcore.data.files import Roles, labelled_rows

        if isinstance(categorical_features, Iterator):  # it is read twice
            categorical_features = list(categorical_features)
        roles = Roles(target, sample_weight, offset, query_id)
        rows = labelled_rows(paths, roles, ignore, categorical_features)
        data = cls.from_batches(
            lambda: (roles.split(batch.values) for batch in rows),
            cache_dir=cache_dir,
            offset=offset,
            categorical_features=categorical_features,
            max_categories=max_categories,
            max_bins=max_bins,
            n_jobs=n_jobs,
        )
        return data._with_schema(rows.with_notations(data._binning.schema))

    @classmethod
    def load(cls, path: _Path, *, cache_dir: _Path | None = None) -> Dataset:
        """Read a Dataset that `save` wrote. A file that is cut, altered or of a newer format is a ValueError.

        `cache_dir` is as for `from_batches`. For a Dataset that had one, it defaults to the file's own folder, if
        that can be written to.
        """
        with open(path, "rb") as file, blaming(os.fspath(path), FORMAT):
            contents, folder = read_dataset(file, _as_folder(cache_dir), os.path.dirname(os.path.abspath(path)))
        return object.__new__(cls)._hold(contents, None, folder)

    def save(self, path: _Path) -> None:
        """Write the binned rows to one file, without the values behind them. A failed save leaves an old file whole."""
        with replacing(path) as file, spilling(self._cache_dir):
            write_dataset(file, self._contents, on_disk=self._cache_dir is not None)

    def __len__(self) -> int:
        return self._contents.n_given

    def __repr__(self) -> str:
        return f"<Dataset of {counted(len(self), 'row')} and {counted(self._rows.columns.n_columns, 'feature')}>"

    def __copy__(self) -> Dataset:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Dataset:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        write_dataset(buffer := io.BytesIO(), self._contents, on_disk=False)
        return _unpickle, (buffer.getvalue(),)

    def subset(self, rows: Any) -> Dataset:
        """Return some of the rows, in the same bins.

        Parameters
        ----------
        rows : row numbers, boolean mask or slice
            These count the rows as they were given, those of weight 0 included.
        """
        with spilling(self._cache_dir):
            try:
                chosen = np.arange(len(self))[rows if isinstance(rows, slice) else np.asarray(rows)]
            except IndexError as error:
                raise ValueError(f"rows must pick from the Dataset's {len(self)} rows: {error}.") from None
            if chosen.ndim != 1:
                raise ValueError(f"rows must pick along one axis, but has the shape {np.shape(rows)}.")
            held, kept, source = chosen, None, None
            if self._kept is not None:
                kept = np.flatnonzero(np.isin(chosen, self._kept))
                held = np.searchsorted(self._kept, chosen[kept])
            if len(held) == 0:
                raise ValueError("rows must pick at least one row that has a weight.")
            if isinstance(self._source, tuple):
                source = self._source[0], held if self._source[1] is None else self._source[1][held]
            index = None if self._index is None else self._index[chosen]
            return self._changed(source, index, rows=self._rows.take(held), n_given=len(chosen), kept=kept)

    def with_target(self, y: Any) -> Dataset:
        """Return the same rows and bins with another target."""
        require_same_order(self._index, y=y)
        with spilling(self._cache_dir):
            target = read_vector(y, "y", len(self))
            target = check_target(target if self._kept is None else target[self._kept], self._kept)
        return self._changed(self._source, self._index, rows=dataclasses.replace(self._rows, target=target))

    @classmethod
    def _from_passes(
        cls,
        batches: Batches,
        share: Share | None,
        cache_dir: _Path | None,
        categorical_features: Any,
        max_categories: int,
        max_bins: int,
        n_jobs: int | None,
    ) -> Dataset:
        max_bins, n_threads, folder = check_max_bins("max_bins", max_bins), count_threads(n_jobs), _as_folder(cache_dir)
        max_categories = check_max_categories("max_categories", max_categories)
        with spilling(folder):
            binner = BatchBinner(batches, categorical_features, share)
            binning = binner.choose_bins(max_categories, max_bins, n_threads)
            rows, kept = binner.fill(binning, n_threads)
        contents = Contents(binning, max_categories, rows, int(team.total(batches.n_given)), kept)
        return object.__new__(cls)._hold(contents, batches, folder)

    def _hold(self, contents: Contents, source: _Source, cache_dir: str | None) -> Dataset:
        self._contents, self._source, self._cache_dir = contents, source, cache_dir
        self._binning, self._rows, self._kept = contents.binning, contents.rows, contents.kept
        return self

    def _changed(self, source: _Source, index: Any, **parts: Any) -> Dataset:
        changed = object.__new__(type(self))
        changed._index = index
        return changed._hold(dataclasses.replace(self._contents, **parts), source, self._cache_dir)

    def _with_schema(self, schema: Schema) -> Dataset:
        return self._changed(self._source, self._index, binning=dataclasses.replace(self._binning, schema=schema))

    def _binning_parameters(self, requested: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters that the rows were binned with, none of which `requested` may contradict."""
        actual = {"max_bins": self._binning.max_bins, "max_categories": self._contents.max_categories}
        listed = find_columns(self._binning.schema.names, requested.get("categorical_features"), "categorical_features")
        conflicts = [name for name, value in actual.items() if requested.get(name, value) != value]
        conflicts += ["categorical_features"] * any(position in self._binning.thresholds for position in listed)
        if conflicts:
            name = conflicts[0]
            raise ValueError(f"{name}={requested[name]!r} is not how the Dataset was binned. Pass it to Dataset.")
        return actual

    def _values(self) -> Iterable[Table] | None:
        """Return the tables behind the bins, unless saving has left them behind or their owner has changed them."""
        if not isinstance(self._source, tuple):
            return None if self._source is None else self._source.tables()
        table, rows = self._source
        table = table if rows is None else table.take(rows)
        return [table] if self._binning.apply(table, 1).same_as(self._rows.columns) else None

    def _rows_in(self, binning: Binning, n_threads: int) -> Rows:
        """Return the rows under another Dataset's binning."""
        if binning.same_as(self._binning):
            return self._rows
        if (tables := self._values()) is None:
            raise ValueError(
                "The validation Dataset has bins of its own, and the values behind them were changed or left behind "
                "by pickling, saving or a subset of batches. Pass validation=(X, y), or make the Dataset afresh."
            )
        if isinstance(tables, list):
            return dataclasses.replace(self._rows, columns=binning.apply(tables[0], n_threads))
        return dataclasses.replace(self._rows, columns=bin_tables(binning, tables, len(self._rows), n_threads))


def _as_folder(cache_dir: _Path | None) -> str | None:
    """Try the folder at once, rather than after a pass over all of the rows."""
    if cache_dir is None:
        return None
    os.makedirs(cache_dir, exist_ok=True)
    return os.path.abspath(cache_dir)


def _unpickle(content: bytes) -> Dataset:
    # Pickles name this function, so it must keep its name and module.
    with blaming("The pickle", FORMAT):
        return object.__new__(Dataset)._hold(read_dataset(io.BytesIO(content), None, "")[0], None, None)
