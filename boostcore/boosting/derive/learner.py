"""From recipes and rows to more columns of bins, on which trees grow as on any others."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from boostcore.boosting.derive import tables
from boostcore.boosting.derive.projections import learn_projection
from boostcore.boosting.derive.source import Learnt, Setting, Source, has_details_for, values_on
from boostcore.boosting.derive.word_scores import learn_words
from boostcore.data.binning.bin_mapper import Binning, threshold_sample
from boostcore.data.binning.bin_table import BinTable
from boostcore.data.binning.binner import MAX_BINS, Binner, empty_bins
from boostcore.data.binning.thresholds import choose_thresholds
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.indexing import take
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.derived.derivation import Derivation
from boostcore.derived.feature import DerivedFeature
from boostcore.derived.recipes import METHODS, Recipe
from boostcore.runtime.pool import parallel_map
from boostcore.schema import MISSING_CODE

LEARNERS: dict[str, Callable[[Recipe, Source], Learnt]] = {
    "calendar": tables.learn_calendar,
    "words": learn_words,
    "counts": tables.learn_counts,
    "projections": learn_projection,
    "arithmetic": tables.learn_arithmetic,
    "group_means": tables.learn_group_means,
    "crosses": tables.learn_cross,
}


class _Column(NamedTuple):
    feature: DerivedFeature
    thresholds: np.ndarray
    bins: np.ndarray


@dataclass(frozen=True, eq=False)
class ExtendedTable:
    """The `binning` and the training rows' `columns` of the inputs, and after those of the derived `features`.

    Some dates have `last_bins`, into which their later ones are merged.
    """

    binning: Binning
    columns: BinTable
    features: tuple[DerivedFeature, ...] = ()
    last_bins: dict[int, int] = field(default_factory=dict)

    @property
    def n_inputs(self) -> int:
        return self.columns.n_columns - len(self.features)

    @property
    def is_out_of_fold(self) -> bool:
        """Whether the model will see other values for the training rows than the fit does."""
        return any(METHODS[feature.recipe.method].reads_target for feature in self.features)

    def columns_of(self, rows: Rows, n_threads: int) -> BinTable:
        """Return the columns that the model will see for some rows."""
        derived = {}
        for position, feature in enumerate(self.features, start=self.n_inputs):
            if not has_details_for(feature.recipe, rows):
                raise ValueError(
                    "The validation Dataset was saved without its dates and text, which derived features need. Make it "
                    "afresh, or set derived_features=False."
                )
            derived[position] = _bins(values_on(feature, rows, n_threads), self.binning.thresholds[position], n_threads)
        return _merged(_with_derived(rows.columns, self.features, derived), self.last_bins)

    def with_last_bins(self, last_bins: dict[int, int]) -> Self:
        thresholds = self.binning.thresholds
        earlier = {at: thresholds[at][: last - 1] for at, last in last_bins.items()}
        binning = dataclasses.replace(self.binning, thresholds=thresholds | earlier) if earlier else self.binning
        return dataclasses.replace(self, binning=binning, columns=_merged(self.columns, last_bins), last_bins=last_bins)


class FeatureLearner:
    """Learns derived features from one set of training rows, each only once."""

    def __init__(self, rows: Rows, setting: Setting) -> None:
        self._rows, self.setting, self._learnt = rows, setting, dict[Recipe, _Column]()

    def extend(self, recipes: Sequence[Recipe], n_threads: int) -> ExtendedTable:
        """All processes must ask together."""
        self._learn([recipe for recipe in recipes if recipe not in self._learnt], n_threads)
        binning, n_inputs = self.setting.binning, self._rows.columns.n_columns
        learnt = {position: self._learnt[recipe] for position, recipe in enumerate(recipes, start=n_inputs)}
        features = tuple(column.feature for column in learnt.values())
        schema = Derivation(binning.schema, features).extended_schema(self.setting.loss.n_outputs)
        thresholds = binning.thresholds | {position: column.thresholds for position, column in learnt.items()}
        derived = {position: column.bins for position, column in learnt.items()}
        columns = _with_derived(self._rows.columns, features, derived)
        binning = dataclasses.replace(binning, schema=schema, thresholds=thresholds)
        return ExtendedTable(binning, columns, features)

    def _learn(self, recipes: list[Recipe], n_threads: int) -> None:
        if not recipes:
            return
        comm, max_bins = self._rows.comm, self.setting.binning.max_bins or MAX_BINS
        n_concurrent = min(comm.max_concurrent_tasks(n_threads), len(recipes))
        with_target = any(METHODS[recipe.method].reads_target for recipe in recipes)
        source = Source(self._rows, self.setting, n_threads // n_concurrent, with_target)
        sample = threshold_sample(self._rows.shard)

        def learn(recipe: Recipe) -> _Column:
            learnt = LEARNERS[recipe.family](recipe, source)
            sampled = learnt.values if sample is None else take(learnt.values, sample)
            thresholds = comm.allreduce(lambda parts: choose_thresholds(np.concatenate(parts), max_bins), sampled)
            return _Column(learnt.feature, thresholds, _bins(learnt.values, thresholds, source.n_threads))

        self._learnt.update(zip(recipes, parallel_map(learn, recipes, n_concurrent), strict=True))


def _bins(values: np.ndarray, thresholds: np.ndarray, n_threads: int) -> np.ndarray:
    bins = empty_bins(1, len(values))
    Binner([0], [thresholds]).bin_cells(NumericReader([values]), bins, n_threads)
    return bins[0]


def _with_derived(inputs: BinTable, features: Sequence[DerivedFeature], derived: dict[int, np.ndarray]) -> BinTable:
    """Free text is seen only through its words. No tree then splits on its cells, and so no model keeps one."""
    if not features:
        return inputs
    hidden = [feature.recipe.inputs[0] for feature in features if feature.recipe.method == "free_text"]
    blank = {at: np.full(inputs.n_rows, MISSING_CODE, np.uint16) for at in hidden}
    return inputs.with_dense(blank | derived)


def _merged(columns: BinTable, last_bins: dict[int, int]) -> BinTable:
    if not last_bins:
        return columns
    return columns.with_dense({at: np.minimum(columns.column(at), last) for at, last in last_bins.items()})
