"""Gradient boosting, from rows to predictions, for tables too small for the engine to sample their thresholds."""

import math
from dataclasses import dataclass, field

from boostcore.reference import losses
from boostcore.reference.binning import bin_value, choose_thresholds
from boostcore.reference.categories import rank_categories
from boostcore.reference.randomness import FEATURES, SPLIT_SAMPLE, SUBSAMPLE, draw, draw_features, stream_key, uniform
from boostcore.reference.sampling import draw_sample
from boostcore.reference.trees import (
    MISSING,
    Node,
    Penalties,
    Split,
    Sums,
    best_split,
    build_histogram,
    find_leaf,
    grow_tree,
    sum_leaves,
    without_small_leaves,
)

MAX_SET_CATEGORIES = 32


@dataclass(frozen=True)
class Settings:
    """The engine's parameters, at their pinned values. `max_features` is a count."""

    loss: str = "squared_error"
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    min_hessian_leaf: float = 1e-3
    l1_regularization: float = 0.0
    l2_regularization: float = 0.0
    max_features: int | None = None
    subsample: float = 1.0
    split_subsample: float = 1.0
    max_bins: int = 255
    random_state: int = 0


@dataclass
class Binning:
    """How one output's trees see a row. Each column has thresholds, a bin for each code, or its codes as bins."""

    n_bins: list[int] = field(default_factory=list)
    thresholds: dict[int, list[float]] = field(default_factory=dict)
    bin_of_code: dict[int, dict[int, int]] = field(default_factory=dict)

    def is_categorical(self) -> list[bool]:
        return [column not in self.thresholds | self.bin_of_code for column in range(len(self.n_bins))]

    def bin_cell(self, column: int, value: float) -> int:
        if column in self.thresholds:
            return bin_value(value, self.thresholds[column])
        if column in self.bin_of_code:
            return self.bin_of_code[column].get(int(value), self.bin_of_code[column][MISSING])
        return int(value)

    def bin_row(self, row: list[float]) -> list[int]:
        return [self.bin_cell(column, value) for column, value in enumerate(row)]


@dataclass
class Booster:
    """The trees take the outputs in turn."""

    start: list[float]
    binnings: list[Binning]
    trees: list[Node]

    def predict_raw(self, row: list[float]) -> list[float]:
        scores, binned = list(self.start), [binning.bin_row(row) for binning in self.binnings]
        for number, tree in enumerate(self.trees):
            scores[number % len(scores)] += find_leaf(tree, binned[number % len(scores)]).value
        return scores


Derivatives = tuple[list[float], list[float]]


def fit(
    X: list[list[float]],
    y: list[float],
    settings: Settings,
    weights: list[float] | None = None,
    n_categories: dict[int, int] | None = None,
) -> Booster:
    """`n_categories` names the categorical columns. Class targets count from 0, and weights are positive."""
    weights = weights or [1.0] * len(y)
    mean_weight = math.fsum(weights) / len(weights)
    weights = [weight / mean_weight for weight in weights]
    start = losses.best_constant(settings.loss, y, weights)
    scores = [list(start) for _ in y]
    by_output = weighted_derivatives(settings.loss, y, scores, weights)
    binned = [learn_binning(X, n_categories or {}, derivatives, settings) for derivatives in by_output]

    trees: list[Node] = []
    for round_number in range(settings.n_estimators):
        key = stream_key(settings.random_state, SUBSAMPLE, round_number)
        bag = [row for row in range(len(y)) if settings.subsample == 1 or uniform(key, row) < settings.subsample]
        for output, derivatives in enumerate(weighted_derivatives(settings.loss, y, scores, weights)):
            binning, bins = binned[output]
            tree = choose_splits(bins, binning, derivatives, bag, settings, tree_number=len(trees))
            trees.append(refit_leaves(tree, bins, derivatives, bag, settings))
            for row, row_scores in enumerate(scores):
                row_scores[output] += find_leaf(trees[-1], bins[row]).value
    return Booster(start, [binning for binning, _ in binned], trees)


def weighted_derivatives(
    loss: str, y: list[float], scores: list[list[float]], weights: list[float]
) -> list[Derivatives]:
    by_output: list[Derivatives] = [([], []) for _ in scores[0]]
    for target, row_scores, weight in zip(y, scores, weights, strict=True):
        for output, (gradient, hessian) in enumerate(losses.derivatives(loss, target, row_scores)):
            by_output[output][0].append(gradient * weight)
            by_output[output][1].append(hessian * weight)
    return by_output


def learn_binning(
    X: list[list[float]], n_categories: dict[int, int], derivatives: Derivatives, settings: Settings
) -> tuple[Binning, list[list[int]]]:
    """Return the binning, and the training rows' bins."""
    binning, columns = Binning(), []
    for column in range(len(X[0])):
        values = [row[column] for row in X]
        if column not in n_categories:
            binning.thresholds[column] = choose_thresholds(values, settings.max_bins)
        if n_categories.get(column, 0) > MAX_SET_CATEGORIES:
            codes = [int(value) for value in values]
            bins, binning.bin_of_code[column] = rank_categories(
                codes, *derivatives, settings.max_bins, settings.random_state
            )
        else:
            bins = [binning.bin_cell(column, value) for value in values]
        binning.n_bins.append(max(max(bins), n_categories.get(column, 0) * (column not in binning.bin_of_code)) + 1)
        columns.append(bins)
    return binning, [list(row) for row in zip(*columns, strict=True)]


def choose_splits(
    bins: list[list[int]],
    binning: Binning,
    derivatives: Derivatives,
    bag: list[int],
    settings: Settings,
    tree_number: int,
) -> Node:
    seed, rate, n_columns = settings.random_state, settings.split_subsample, len(binning.n_bins)
    sample = draw_sample(*derivatives, bag, rate, stream_key(seed, SPLIT_SAMPLE, tree_number))
    penalties = Penalties(
        min_rows=max(math.ceil(settings.min_samples_leaf * rate), min(settings.min_samples_leaf, 20)),
        min_hessian=settings.min_hessian_leaf * sample.hessian_scale,
        l1=settings.l1_regularization * sample.gradient_scale,
        l2=settings.l2_regularization * sample.hessian_scale,
    )

    def find_split(rows: list[int], node_number: int) -> Split | None:
        key = draw(stream_key(seed, FEATURES, tree_number), node_number)
        columns = draw_features(key, settings.max_features or n_columns, n_columns)
        histogram = build_histogram(bins, rows, sample.row_sums, binning.n_bins)
        return best_split(histogram, columns, binning.is_categorical(), penalties) if rows else None

    max_leaves, max_depth = settings.max_leaf_nodes or math.inf, settings.max_depth or math.inf
    return grow_tree(bins, list(sample.row_sums), find_split, max_leaves, max_depth)


def refit_leaves(
    tree: Node, bins: list[list[int]], derivatives: Derivatives, bag: list[int], settings: Settings
) -> Node:
    """Set each leaf from all of its rows in the bag, at full precision."""
    row_sums = {row: Sums(derivatives[0][row], derivatives[1][row], 1) for row in bag}
    penalties = Penalties(
        settings.min_samples_leaf, settings.min_hessian_leaf, settings.l1_regularization, settings.l2_regularization
    )
    tree = without_small_leaves(tree, sum_leaves(tree, bins, row_sums), penalties)
    bound = losses.max_step(settings.loss)
    for leaf, sums in sum_leaves(tree, bins, row_sums).items():
        leaf.value = min(max(settings.learning_rate * penalties.best_step(sums), -bound), bound)
    return tree
