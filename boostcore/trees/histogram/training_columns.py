"""The learner's columns of bins, made from a Dataset's features.

A feature of numbers is one column, and so is a feature of a few categories. One of many is several, each of which
groups the categories in its own way: see `categories.py` and `target_statistics.py`. Where most features are
constant, as the empty columns of hashed text are, those have no column.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from boostcore.collective.communicator import Communicator
from boostcore.data.binning.bin_mapper import Binning
from boostcore.data.binning.bin_table import BinTable
from boostcore.data.binning.binner import MAX_BINS
from boostcore.data.binning.empty_columns import are_worth_dropping, columns_to_keep
from boostcore.limits import FEW_CATEGORIES
from boostcore.model.predict.routing import BinColumns
from boostcore.runtime.pool import parallel_map
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.groupings import identity_groupings
from boostcore.trees.core.target_statistics import TargetStatistics
from boostcore.trees.histogram.binned_matrix import BinnedMatrix


@dataclass(frozen=True, eq=False)
class CategoryColumn:
    """A column whose bins come from a feature's codes, through one grouping or one for each output.

    If it has `out_of_fold_bins`, those choose its splits. The rows still follow the splits by their groups.
    `left_out_bins` are for scoring out of bag. Under `keeps_codes` each code is its own bin, and a model need not
    store the grouping.
    """

    feature: int
    groupings: list[np.ndarray]
    n_bins: int
    is_set: bool
    out_of_fold_bins: list[np.ndarray] | None = None
    left_out_bins: list[np.ndarray] | None = None
    keeps_codes: bool = False


class OutputColumns:
    """Tables of bins, in which some columns differ from one output to the next."""

    def __init__(self, *tables: tuple[BinColumns, Mapping[int, list[np.ndarray]]]) -> None:
        self._tables = tables

    def select(self, output: int) -> None:
        for bins, by_output in self._tables:
            for column, versions in by_output.items():
                bins.replace(column, versions[output % len(versions)])


class TreeFeatures:
    """Column i is of feature `searched[i]`, and after those come the further columns of categories.

    By column there are `feature_of`, `n_bins` and `is_set`, which is false where the bins are ordered.
    """

    def __init__(self, binning: Binning, table: BinTable, statistics: TargetStatistics, n_threads: int) -> None:
        self._comm = comm = statistics.shard.comm
        self.binning, self.searched = binning, _searched_features(binning, table, comm)
        max_bins = min(binning.max_bins or MAX_BINS, MAX_BINS)
        categorical = [feature for feature in binning.schema.non_numbers if feature not in binning.thresholds]

        def columns_of(feature: int) -> list[CategoryColumn]:
            n_codes = len(binning.schema.non_numbers[feature].categories) + 1
            return _category_columns(feature, table.dense[feature], n_codes, statistics, max_bins)

        found = parallel_map(columns_of, categorical, comm.max_concurrent_tasks(n_threads))
        further = [column for columns in found for column in columns[1:]]
        self.category_columns = {self.first_column(columns[0].feature): columns[0] for columns in found}
        self.category_columns |= dict(enumerate(further, start=len(self.searched)))
        self.feature_of = np.append(self.searched, np.array([column.feature for column in further], np.intp))
        self.n_bins, self.is_set = binning.n_thresholds[self.feature_of] + 2, np.zeros(len(self.feature_of), bool)
        for position, column in self.category_columns.items():
            self.n_bins[position], self.is_set[position] = column.n_bins, column.is_set
        self._out_of_fold = {
            position: column.out_of_fold_bins
            for position, column in self.category_columns.items()
            if column.out_of_fold_bins is not None
        }
        self.out_of_fold_columns = tuple(self._out_of_fold)
        self._grouped = self._group(table)
        self.columns = _first_output(table.select(self.searched), self._grouped)

    def first_column(self, feature: int) -> int:
        return int(np.searchsorted(self.searched, feature))

    @property
    def exact_values(self) -> dict[int, np.ndarray]:
        """The binning's, by column."""
        by_feature = self.binning.exact_values
        return {column: by_feature[each] for column, each in enumerate(self.searched.tolist()) if each in by_feature}

    def training_rows(self, n_learners: int, n_threads: int) -> list[tuple[BinnedMatrix, BinColumns, OutputColumns]]:
        """Return for each learner the bins that choose splits, and those that the rows follow them by."""
        searched = _first_output(self.columns, self._out_of_fold)
        # The processes' histograms must have one layout, whichever columns look sparse to one of them.
        kept_whole = range(searched.n_columns) if self._comm.is_distributed else self._out_of_fold

        def tables() -> tuple[BinnedMatrix, BinColumns, OutputColumns]:
            bins = BinnedMatrix(searched, self.n_bins, self.is_set, n_threads, replaceable=kept_whole)
            if not self._out_of_fold:
                return bins, bins, OutputColumns((bins, self._out_of_fold))
            followed = BinColumns(self.columns)
            return bins, followed, OutputColumns((bins, self._out_of_fold), (followed, self._grouped))

        return [tables() for _ in range(n_learners)] if self._out_of_fold else [tables()] * n_learners

    def left_out_rows(self) -> BinTable:
        """Return the training rows' bins, with no row's own target in its statistics."""
        columns = self.category_columns.items()
        return _first_output(self.columns, {at: each.left_out_bins for at, each in columns if each.left_out_bins})

    def other_rows(self, table: BinTable) -> tuple[BinColumns, OutputColumns]:
        """Return the bins of rows that were not trained on."""
        grouped = self._group(table)
        bins = BinColumns(_first_output(table.select(self.searched), grouped))
        return bins, OutputColumns((bins, grouped))

    def constraints(self, by_feature: Constraints) -> Constraints:
        """Restate constraints over the columns.

        A split on a target statistic must rise. The model leans a little on each row's own target, which makes the
        other folds' statistic fall with the residual. That is the sign to stop, and no reason to split.
        """
        directions = by_feature.direction_array(len(self.binning.schema.names))[self.feature_of]
        groups = by_feature.groups
        directions[list(self._out_of_fold)] = 1
        if groups is not None:
            groups = [np.flatnonzero(np.isin(self.feature_of, group)).tolist() for group in groups]
        return Constraints(directions.tolist(), groups)

    def count_columns(self, n_features: int) -> int:
        """Return as large a part of the columns as `n_features` is of the searched features."""
        return min(n_features, len(self.searched)) * len(self.feature_of) // len(self.searched)

    def _group(self, table: BinTable) -> dict[int, list[np.ndarray]]:
        return {
            position: [grouping[table.dense[column.feature]] for grouping in column.groupings]
            for position, column in self.category_columns.items()
        }


def _searched_features(binning: Binning, table: BinTable, comm: Communicator) -> np.ndarray:
    varies = binning.n_thresholds != 0
    # A column with no threshold may still part its missing values from the rest.
    if are_worth_dropping(len(uncut := np.flatnonzero(~varies)), table.n_columns):
        varies[uncut] = ~table.is_single_bin(uncut, comm)
    return columns_to_keep(varies)


def _category_columns(
    feature: int, codes: np.ndarray, n_codes: int, statistics: TargetStatistics, max_bins: int
) -> list[CategoryColumn]:
    if n_codes - 1 <= FEW_CATEGORIES:
        return [CategoryColumn(feature, [np.arange(n_codes, dtype=np.uint8)], n_codes, is_set=True, keeps_codes=True)]
    counts = statistics.count_rows(codes, n_codes)
    columns = [
        CategoryColumn(feature, [grouping], int(grouping.max()) + 1, is_set=True)
        for grouping in identity_groupings(counts)
    ]
    if (order := statistics.order(codes, counts, max_bins)) is not None:
        row_bins = order.out_of_fold_bins, order.left_out_bins
        columns.append(CategoryColumn(feature, order.groupings, order.n_bins, False, *row_bins))
    return columns


def _first_output(table: BinTable, by_output: Mapping[int, list[np.ndarray]]) -> BinTable:
    return table.with_dense({position: versions[0] for position, versions in by_output.items()})
