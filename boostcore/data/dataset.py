"""Training data, binned once for any number of fits."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.data.bin_table import BinTable
from boostcore.data.binned import Binning
from boostcore.data.binning import MAX_BINS
from boostcore.data.inference import find_columns, infer_schema
from boostcore.data.offsets import read_offsets, require_finite
from boostcore.data.tables import Table, WithoutColumn, read_table
from boostcore.data.targets import check_target, group_numbers, read_vector, read_weights
from boostcore.runtime.threads import count_threads
from boostcore.schema import MAX_CATEGORIES
from boostcore.validators import whole_number

check_max_bins = whole_number(2, MAX_BINS)
check_max_categories = whole_number(1, MAX_CATEGORIES)


@dataclass(frozen=True, eq=False)
class Rows:
    """Binned rows with their targets and weights, none of which is zero.

    `queries` are numbers. `offsets`, and the raw scores of a model that training goes on from, have a column a row.
    """

    columns: BinTable
    target: np.ndarray
    weights: np.ndarray | None
    offsets: np.ndarray | None = None
    queries: np.ndarray | None = None
    earlier_scores: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: np.ndarray) -> Rows:
        others = (self.weights, self.offsets, self.queries, self.earlier_scores)
        taken = (None if values is None else values.take(rows, axis=-1) for values in others)
        return Rows(self.columns.take(rows), self.target[rows], *taken)


@dataclass(frozen=True, eq=False)
class Labelled:
    """The caller's rows that have a weight, checked but not yet binned. `kept` is None if that is all of them."""

    table: Table
    target: np.ndarray
    weights: np.ndarray | None
    kept: np.ndarray | None
    n_given: int
    offsets: np.ndarray | None
    offset_source: str | bool
    queries: np.ndarray | None

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, query_id: Any = None) -> Labelled:
        table = read_table(X)
        target, weights = read_vector(y, "y", table.n_rows), read_weights(sample_weight, table.n_rows)
        offsets, n_given, kept = None if offset is None else read_offsets(offset, table), table.n_rows, None
        queries = None if query_id is None else read_vector(query_id, "query_id", n_given)
        table = WithoutColumn(table, offset) if isinstance(offset, str) else table
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            table, target, weights = table.take(kept), target[kept], weights[kept]
            offsets = None if offsets is None else offsets[:, kept]
            queries = None if queries is None else queries[kept]
        return cls(
            table,
            check_target(target, kept),
            None if weights is None else weights.copy(),
            kept,
            n_given,
            None if offsets is None else require_finite(offsets),
            offset_source=offset if isinstance(offset, str) else offset is not None,
            queries=None if queries is None else group_numbers(queries, "query_id"),
        )

    def in_given_order(self, per_row: np.ndarray, fill: float) -> np.ndarray:
        """Return one entry for each of the caller's rows, with `fill` for those of weight 0."""
        if self.kept is None:
            return per_row
        spread = np.full((self.n_given, *per_row.shape[1:]), fill)
        spread[self.kept] = per_row
        return spread

    def with_columns(self, columns: BinTable) -> Rows:
        return Rows(columns, self.target, self.weights, self.offsets, self.queries)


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
        self._max_categories = check_max_categories("max_categories", max_categories)
        given = Labelled.read(X, y, sample_weight, offset, query_id)
        categorical = find_columns(given.table.all_names(), categorical_features, "categorical_features")
        schema = infer_schema(given.table, categorical, self._max_categories, given.offset_source)
        self._binning = Binning.learn(given.table, schema, max_bins, n_threads)
        self._rows = given.with_columns(self._binning.apply(given.table, n_threads))
        self._n_given, self._kept = given.n_given, given.kept
        # Validation data take the training data's bins, so serving as such needs the values again.
        self._source: tuple[Table, np.ndarray | None] | None = (given.table, None)

    def __len__(self) -> int:
        return self._n_given

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} rows and {self._rows.columns.n_columns} features>"

    def __copy__(self) -> Dataset:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Dataset:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_source": None}

    def subset(self, rows: Any) -> Dataset:
        """Return some of the rows, in the same bins.

        Parameters
        ----------
        rows : row numbers, boolean mask or slice
            These count the rows as they were given, those of weight 0 included.
        """
        try:
            chosen = np.arange(len(self))[rows if isinstance(rows, slice) else np.asarray(rows)]
        except IndexError as error:
            raise ValueError(f"rows must pick from the Dataset's {len(self)} rows: {error}.") from None
        if chosen.ndim != 1:
            raise ValueError(f"rows must pick along one axis, but has the shape {np.shape(rows)}.")
        held, kept = chosen, None
        if self._kept is not None:
            kept = np.flatnonzero(np.isin(chosen, self._kept))
            held = np.searchsorted(self._kept, chosen[kept])
        if len(held) == 0:
            raise ValueError("rows must pick at least one row that has a weight.")
        source = self._source and (self._source[0], held if self._source[1] is None else self._source[1][held])
        return self._changed(_rows=self._rows.take(held), _n_given=len(chosen), _kept=kept, _source=source)

    def with_target(self, y: Any) -> Dataset:
        """Return the same rows and bins with another target."""
        target = read_vector(y, "y", len(self))
        target = check_target(target if self._kept is None else target[self._kept], self._kept)
        return self._changed(_rows=dataclasses.replace(self._rows, target=target))

    def _changed(self, **attributes: Any) -> Dataset:
        changed = object.__new__(type(self))
        changed.__dict__.update(self.__dict__ | attributes)
        return changed

    def _binning_parameters(self, requested: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters that the rows were binned with, none of which `requested` may contradict."""
        actual = {"max_bins": self._binning.max_bins, "max_categories": self._max_categories}
        listed = find_columns(self._binning.schema.names, requested.get("categorical_features"), "categorical_features")
        conflicts = [name for name, value in actual.items() if requested.get(name, value) != value]
        conflicts += ["categorical_features"] * any(position in self._binning.thresholds for position in listed)
        if conflicts:
            name = conflicts[0]
            raise ValueError(f"{name}={requested[name]!r} is not how the Dataset was binned. Pass it to Dataset.")
        return actual

    def _values(self) -> Table | None:
        """Return the table behind the bins, unless pickling has left it behind or its owner has changed it."""
        if self._source is None:
            return None
        table, rows = self._source
        table = table if rows is None else table.take(rows)
        return table if self._binning.apply(table, 1).same_as(self._rows.columns) else None

    def _rows_in(self, binning: Binning, n_threads: int) -> Rows:
        """Return the rows under another Dataset's binning."""
        if binning.same_as(self._binning):
            return self._rows
        if (table := self._values()) is None:
            raise ValueError(
                "The validation Dataset has bins of its own, and the values behind them were changed or left behind "
                "by pickling. Pass validation=(X, y) instead."
            )
        return dataclasses.replace(self._rows, columns=binning.apply(table, n_threads))
