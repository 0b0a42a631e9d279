"""The learner's columns of bins, made from a Dataset's features.

A feature of numbers is one column, and so is a feature of a few categories. One of many is several, each of which
groups the categories in its own way: see `categories.py` and `target_statistics.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from boostcore.data.bin_table import BinTable
from boostcore.data.binned import Binning
from boostcore.data.binning import MAX_BINS
from boostcore.model.routing import BinColumns
from boostcore.runtime import team
from boostcore.runtime.pool import parallel_map
from boostcore.trees.bins import Bins
from boostcore.trees.categories import FEW_CATEGORIES, identity_groupings
from boostcore.trees.constraints import Constraints
from boostcore.trees.target_statistics import TargetStatistics


@dataclass(frozen=True, eq=False)
class CategoryColumn:
    """A column whose bins come from a feature's codes, through one grouping or one for each output.

    If it has `out_of_fold_bins`, those choose its splits. The rows still follow the splits by their groups.
    Under `keeps_codes` each code is its own bin, and a model need not store the grouping.
    """

    feature: int
    groupings: list[np.ndarray]
    n_bins: int
    is_set: bool
    out_of_fold_bins: list[np.ndarray] | None = None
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
    """Column i is of feature i, and after those come the further columns of categories.

    By column there are `feature_of`, `n_bins` and `is_set`, which is false where the bins are ordered.
    """

    def __init__(self, binning: Binning, table: BinTable, statistics: TargetStatistics, n_threads: int) -> None:
        self.binning, self._table = binning, table
        n_features, max_bins = table.n_columns, min(binning.max_bins or MAX_BINS, MAX_BINS)
        categorical = [feature for feature in binning.schema.non_numbers if feature not in binning.thresholds]

        def columns_of(feature: int) -> list[CategoryColumn]:
            n_codes = len(binning.schema.features[feature].categories) + 1
            return _category_columns(feature, table.dense[feature], n_codes, statistics, max_bins)

        found = parallel_map(columns_of, categorical, team.side_by_side(n_threads))
        further = [column for columns in found for column in columns[1:]]
        self.category_columns = {columns[0].feature: columns[0] for columns in found}
        self.category_columns |= dict(enumerate(further, start=n_features))
        self.feature_of = np.array([*range(n_features), *(column.feature for column in further)])
        self.n_bins, self.is_set = np.zeros(len(self.feature_of), np.intc), np.zeros(len(self.feature_of), bool)
        self.n_bins[list(binning.thresholds)] = [len(thresholds) + 2 for thresholds in binning.thresholds.values()]
        for position, column in self.category_columns.items():
            self.n_bins[position], self.is_set[position] = column.n_bins, column.is_set
        self._out_of_fold = {
            position: column.out_of_fold_bins
            for position, column in self.category_columns.items()
            if column.out_of_fold_bins is not None
        }
        self.out_of_fold_columns = tuple(self._out_of_fold)
        self._grouped = self._group(table)
        self.columns = _first_output(table, self._grouped)

    def training_rows(self, n_learners: int, n_threads: int) -> list[tuple[Bins, BinColumns, OutputColumns]]:
        """Return for each learner the bins that choose splits, and those that the rows follow them by."""
        searched = _first_output(self.columns, self._out_of_fold)
        # A team's histograms must have one layout, whichever columns look sparse to one member.
        kept_whole = self._out_of_fold if team.is_alone() else range(searched.n_columns)

        def tables() -> tuple[Bins, BinColumns, OutputColumns]:
            bins = Bins(searched, self.n_bins, self.is_set, n_threads, replaceable=kept_whole)
            if not self._out_of_fold:
                return bins, bins, OutputColumns((bins, self._out_of_fold))
            followed = BinColumns(self.columns)
            return bins, followed, OutputColumns((bins, self._out_of_fold), (followed, self._grouped))

        return [tables() for _ in range(n_learners)] if self._out_of_fold else [tables()] * n_learners

    def other_rows(self, table: BinTable) -> tuple[BinColumns, OutputColumns]:
        """Return the bins of rows that were not trained on."""
        grouped = self._group(table)
        bins = BinColumns(_first_output(table, grouped))
        return bins, OutputColumns((bins, grouped))

    def constraints(self, by_feature: Constraints) -> Constraints:
        """Restate constraints over the columns.

        A split on a target statistic must rise. The model leans a little on each row's own target, which makes the
        other folds' statistic fall with the residual. That is the sign to stop, and no reason to split.
        """
        directions, groups = by_feature.direction_array(self._table.n_columns)[self.feature_of], by_feature.groups
        directions[list(self._out_of_fold)] = 1
        if groups is not None:
            groups = [np.flatnonzero(np.isin(self.feature_of, group)).tolist() for group in groups]
        return Constraints(directions.tolist(), groups)

    def count_columns(self, n_features: int) -> int:
        """Return as large a part of the columns as `n_features` is of the features."""
        return n_features * len(self.feature_of) // self._table.n_columns

    def _group(self, table: BinTable) -> dict[int, list[np.ndarray]]:
        return {
            position: [grouping[table.dense[column.feature]] for grouping in column.groupings]
            for position, column in self.category_columns.items()
        }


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
        columns.append(CategoryColumn(feature, order.groupings, order.n_bins, False, order.out_of_fold_bins))
    return columns


def _first_output(table: BinTable, by_output: Mapping[int, list[np.ndarray]]) -> BinTable:
    return table.with_dense({position: versions[0] for position, versions in by_output.items()})
