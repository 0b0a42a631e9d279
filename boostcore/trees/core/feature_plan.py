"""The feature plan: which columns the trees split on, and which feature each of them stands for.

A feature of numbers is one column, and so is a feature of a few categories. One of many is several, each of which
groups the categories in its own way: see `groupings.py` and `target_statistics.py`. Where most features are constant,
as the empty columns of hashed text are, those have no column. `trees/assembly.py` reads the plan backwards, so that a
model speaks only of features.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boostcore.collective.communicator import Communicator
from boostcore.data.binning.bin_mapper import Binning
from boostcore.data.binning.bin_table import BinTable
from boostcore.data.binning.binner import MAX_BINS
from boostcore.data.binning.empty_columns import are_worth_dropping, columns_to_keep
from boostcore.data.tables.indexing import take_each
from boostcore.limits import FEW_CATEGORIES
from boostcore.runtime.pool import parallel_map
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.groupings import identity_groupings
from boostcore.trees.core.target_statistics import RowSurvey, TargetStatistics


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


class FeaturePlan:
    """Column i is of feature `searched[i]`, and after those come the further columns of categories.

    By column there are `feature_of`, `n_bins` and `is_set`, which is false where the bins are ordered.
    `other_statistics` are those of a tree's other targets, each of which may order the categories in one more column.
    """

    def __init__(
        self,
        binning: Binning,
        table: BinTable,
        statistics: TargetStatistics,
        n_threads: int,
        other_statistics: Sequence[TargetStatistics] = (),
    ) -> None:
        comm, self._n_threads = statistics.shard.comm, n_threads
        self.binning, self.searched = binning, _searched_features(binning, table, comm)
        max_bins = min(binning.max_bins or MAX_BINS, MAX_BINS)
        categorical = [feature for feature in binning.schema.non_numbers if feature not in binning.thresholds]

        n_codes = {feature: len(binning.schema.non_numbers[feature].categories) + 1 for feature in categorical}
        many = [feature for feature in categorical if n_codes[feature] - 1 > FEW_CATEGORIES]
        by_feature = {
            feature: [_own_column(feature, n_codes[feature])] for feature in categorical if feature not in many
        }
        if many:
            surveys = {each: each.survey_rows(n_threads) for each in (statistics, *other_statistics)}

            def columns_of(feature: int) -> list[CategoryColumn]:
                return _grouped_columns(feature, table.dense[feature], n_codes[feature], surveys, max_bins)

            by_feature.update(
                zip(many, parallel_map(columns_of, many, comm.max_concurrent_tasks(n_threads)), strict=True)
            )
        found = [by_feature[feature] for feature in categorical]
        further = [column for columns in found for column in columns[1:]]
        self.category_columns = {self.first_column(columns[0].feature): columns[0] for columns in found}
        self.category_columns |= dict(enumerate(further, start=len(self.searched)))
        self.feature_of = np.append(self.searched, np.array([column.feature for column in further], np.intp))
        self.n_bins, self.is_set = binning.n_thresholds[self.feature_of] + 2, np.zeros(len(self.feature_of), bool)
        for position, column in self.category_columns.items():
            self.n_bins[position], self.is_set[position] = column.n_bins, column.is_set
        columns = self.category_columns.items()
        self.out_of_fold_columns = tuple(position for position, each in columns if each.out_of_fold_bins is not None)

    def category_bins(self, table: BinTable) -> dict[int, list[np.ndarray]]:
        """Return the bins that a table's rows have in each column of categories, under each of its groupings."""
        return {
            position: take_each(column.groupings, table.dense[column.feature], self._n_threads)
            for position, column in self.category_columns.items()
        }

    def first_column(self, feature: int) -> int:
        return int(np.searchsorted(self.searched, feature))

    @property
    def exact_values(self) -> dict[int, np.ndarray]:
        """The binning's, by column."""
        by_feature = self.binning.exact_values
        return {column: by_feature[each] for column, each in enumerate(self.searched.tolist()) if each in by_feature}

    def constraints(self, by_feature: Constraints) -> Constraints:
        """Restate constraints over the columns.

        A split on a target statistic must rise. The model leans a little on each row's own target, which makes the
        other folds' statistic fall with the residual. That is the sign to stop, and no reason to split.
        """
        directions = by_feature.direction_array(len(self.binning.schema.names))[self.feature_of]
        groups = by_feature.groups
        directions[list(self.out_of_fold_columns)] = 1
        if groups is not None:
            groups = [np.flatnonzero(np.isin(self.feature_of, group)).tolist() for group in groups]
        return Constraints(directions.tolist(), groups)

    def count_columns(self, n_features: int, n_withheld: int = 0) -> int:
        """Return as large a part of the columns as `n_features` is of the searched features.

        `n_withheld` of those, which have a column each, count for neither.
        """
        n_searched, n_columns = len(self.searched) - n_withheld, len(self.feature_of) - n_withheld
        return min(n_features, n_searched) * n_columns // n_searched


def _searched_features(binning: Binning, table: BinTable, comm: Communicator) -> np.ndarray:
    varies = binning.n_thresholds != 0
    # A column with no threshold may still part its missing values from the rest.
    if are_worth_dropping(len(uncut := np.flatnonzero(~varies)), table.n_columns):
        varies[uncut] = ~table.is_single_bin(uncut, comm)
    return columns_to_keep(varies)


def _own_column(feature: int, n_codes: int) -> CategoryColumn:
    return CategoryColumn(feature, [np.arange(n_codes, dtype=np.uint8)], n_codes, is_set=True, keeps_codes=True)


def _grouped_columns(
    feature: int, codes: np.ndarray, n_codes: int, surveys: dict[TargetStatistics, RowSurvey], max_bins: int
) -> list[CategoryColumn]:
    counts = next(iter(surveys)).count_rows(codes, n_codes)
    columns = [
        CategoryColumn(feature, [grouping], int(grouping.max()) + 1, is_set=True)
        for grouping in identity_groupings(counts)
    ]
    for statistics, survey in surveys.items():
        if (order := statistics.order(codes, counts, max_bins, survey)) is not None:
            row_bins = order.out_of_fold_bins, order.left_out_bins
            columns.append(CategoryColumn(feature, order.groupings, order.n_bins, False, *row_bins))
    return columns
