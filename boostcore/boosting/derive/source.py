"""The rows that derived features are learnt from, and the ways in which a recipe's keys read them."""

from dataclasses import dataclass

import numpy as np

from boostcore.boosting.derive.lots import Folds
from boostcore.boosting.scored_rows import TrainingRows
from boostcore.collective.row_shard import RowShard
from boostcore.data.binning.bin_mapper import Binning
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.indexing import count
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.derived.feature import DerivedFeature
from boostcore.derived.formulas import Part, evaluate
from boostcore.derived.recipes import PLACES_OF_A_PART, Key, Recipe
from boostcore.limits import FEW_CATEGORIES
from boostcore.losses.loss import Loss
from boostcore.numerics.exact_sums import summarise
from boostcore.numerics.random import Purpose, stream_key
from boostcore.runtime.memory import read_only
from boostcore.schema import MISSING_CODE
from boostcore.trees.core.groupings import MIN_CATEGORY_ROWS

_SAMPLE_KEY = stream_key(0, Purpose.DERIVED, 1)
# Numbers are held within this, so that no sum or product of two overflows.
_LARGEST = 1e100
_NO_THRESHOLDS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Setting:
    """What all the hold-outs of a fit have in common."""

    binning: Binning
    loss: Loss
    start: np.ndarray
    in_time_order: bool


@dataclass(frozen=True, eq=False)
class Learnt:
    """A feature, and its value for each of the rows that it was learnt from, without that row's own target."""

    feature: DerivedFeature
    values: np.ndarray


class Source:
    """By output, `residuals` are the negative gradients at the starting scores, and `weights` their hessians.

    Both are in units that keep their squares in range. A step of 1 in their ratio is `step_units` of raw score.
    """

    def __init__(self, rows: Rows, setting: Setting, n_threads: int, with_target: bool = True) -> None:
        assert rows.lots is not None
        self.rows, self.setting, self.n_threads, self.comm = rows, setting, n_threads, rows.comm
        self.folds, self._middles = Folds.of(rows.lots, setting.in_time_order), dict[Key, np.ndarray]()
        if with_target:
            start = TrainingRows(rows, setting.loss, setting.start, n_threads)
            self.residuals, self.weights, self.step_units = in_units(start)

    def thresholds(self, key: Key) -> np.ndarray:
        thresholds = self.setting.binning.thresholds
        return thresholds[key.feature] if key.part == Part.PLACE and key.feature in thresholds else _NO_THRESHOLDS

    def is_categorical(self, key: Key) -> bool:
        return key.feature not in self.setting.binning.thresholds

    def middles(self, key: Key) -> np.ndarray:
        """Return the number that stands for each bin. Hundreds of candidates ask for those of a few keys."""
        if key not in self._middles:
            self._middles[key] = read_only(_middles(self.thresholds(key)))
        return self._middles[key]

    def category_rows(self, key: Key) -> np.ndarray:
        """Return the different rows that have each code: 0 for missing values, and categories too rare to be named."""
        n_categories = len(self.setting.binning.schema.non_numbers[key.feature].categories)
        codes = self.rows.of_originals(self.rows.columns.column(key.feature))
        counts = self.comm.allreduce_sum(count(codes, n_categories + 1))
        counts[MISSING_CODE] = 0
        if n_categories > FEW_CATEGORIES:
            counts[counts < MIN_CATEGORY_ROWS] = 0
        return counts

    def is_blank(self, feature: int) -> bool:
        """Whether an input is empty, or like a unique id has no category with a name."""
        was_empty = self.setting.binning.schema.features[feature].was_empty
        return was_empty or (self.is_categorical(key := Key(feature)) and not self.category_rows(key).any())

    def groups(self, key: Key) -> np.ndarray:
        """Return a number from 0 for each place of a key, which is the same for those that it does not tell apart."""
        if key.part != Part.PLACE:
            return np.arange(PLACES_OF_A_PART)
        if not self.is_categorical(key):
            return (np.arange(len(self.thresholds(key)) + 2) + key.run - 1) // key.run
        is_named = self.category_rows(key) > 0
        return np.cumsum(is_named) * is_named

    def feature(self, recipe: Recipe, tables: list[np.ndarray]) -> DerivedFeature:
        thresholds = tuple(map(self.thresholds, recipe.keys))
        return DerivedFeature(recipe, thresholds, tuple(np.asarray(table, np.float64) for table in tables))

    def learnt(self, recipe: Recipe, tables: list[np.ndarray]) -> Learnt:
        """For a feature that knows nothing of the target."""
        feature = self.feature(recipe, tables)
        return Learnt(feature, values_on(feature, self.rows, self.n_threads))

    def sample(self, n_rows: int) -> tuple[np.ndarray, RowShard]:
        """Draw about so many rows, or all. Return this process's among them, and its shard of the sample."""
        shard = self.rows.shard
        return shard.where(shard.are_drawn(_SAMPLE_KEY, min(n_rows / max(shard.n_rows, 1), 1.0)))


def _middles(thresholds: np.ndarray) -> np.ndarray:
    """The outermost bins are taken to be as wide as their neighbours."""
    cuts = np.clip(thresholds, -_LARGEST, _LARGEST)
    if len(cuts) < 2:
        return np.array([np.nan, *(cuts - 0.5 if len(cuts) else [0.0]), *(cuts + 0.5)])
    edges = np.concatenate([[2 * cuts[0] - cuts[1]], cuts, [2 * cuts[-1] - cuts[-2]]])
    return np.append(np.nan, (edges[1:] + edges[:-1]) / 2)


def in_units(rows: TrainingRows) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """Return the negative gradients and the hessians, each over its mean size, and the unit of their ratio."""
    gradients, hessians, step_units = rows.gradients, rows.hessians, []
    for of_output in zip(gradients, hessians, strict=True):
        sizes = [summarise(each, rows.n_threads, rows.shard.comm).size / rows.shard.n_rows or 1.0 for each in of_output]
        np.divide(of_output[0], -sizes[0], out=of_output[0])
        np.divide(of_output[1], sizes[1], out=of_output[1])
        step_units.append(sizes[0] / sizes[1])
    return gradients, hessians, step_units


def reading(key: Key, rows: Rows) -> np.ndarray:
    """Return the rows' bins, codes or seconds."""
    return rows.columns.column(key.feature) if key.part == Part.PLACE else rows.details.seconds[key.feature]


def has_details_for(recipe: Recipe, rows: Rows) -> bool:
    if recipe.family == "words":
        return recipe.inputs[0] in rows.details.texts
    return all(key.part == Part.PLACE or key.feature in rows.details.seconds for key in recipe.keys)


def values_on(feature: DerivedFeature, rows: Rows, n_threads: int = 1) -> np.ndarray:
    """Return what a model would work out for these rows."""
    keys = feature.recipe.keys
    if feature.reads_text:
        return feature.score_texts(rows.details.texts[keys[0].feature])
    columns = NumericReader([reading(key, rows) for key in keys])
    return evaluate([feature.formula(range(len(keys)))], columns, n_threads)[0]
