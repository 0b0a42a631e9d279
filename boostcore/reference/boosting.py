"""Gradient boosting, from rows to predictions, for tables too small for the engine to sample their thresholds."""

import copy
import math
from dataclasses import dataclass, field

from boostcore.reference import losses
from boostcore.reference.binning import bin_value, choose_thresholds
from boostcore.reference.categories import rank_categories
from boostcore.reference.randomness import (
    CLASS_MIX,
    FEATURES,
    SPLIT_NOISE,
    SPLIT_SAMPLE,
    SUBSAMPLE,
    draw,
    draw_features,
    stream_key,
    uniform,
)
from boostcore.reference.sampling import draw_sample
from boostcore.reference.symmetric import Level, chance_gain, grow_symmetric_tree, with_short_hessians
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


@dataclass(frozen=True)
class Settings:
    """The engine's parameters, at their pinned values. `max_features` is a count."""

    loss: str = "squared_error"
    n_estimators: int = 100
    learning_rate: float = 0.1
    growth: str = "best_first"
    split_noise: float = 0.0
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

    def penalties(self) -> Penalties:
        return Penalties(self.min_samples_leaf, self.min_hessian_leaf, self.l1_regularization, self.l2_regularization)


@dataclass(eq=False)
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
    """The trees take the outputs in turn, and each has its binning."""

    start: list[float]
    binnings: list[Binning]
    trees: list[Node]

    def predict_raw(self, row: list[float]) -> list[float]:
        scores, binned = list(self.start), {binning: binning.bin_row(row) for binning in set(self.binnings)}
        for number, tree in enumerate(self.trees):
            scores[number % len(scores)] += find_leaf(tree, binned[self.binnings[number]]).value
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
    n_bins = [max(counts) for counts in zip(*(binning.n_bins for binning, _ in binned), strict=True)]
    for binning, _ in binned:
        binning.n_bins = n_bins

    booster, share_trees = Booster(start, [], []), settings.growth == "symmetric" and len(start) > 1
    for round_number in range(settings.n_estimators):
        key = stream_key(settings.random_state, SUBSAMPLE, round_number)
        bag = [row for row in range(len(y)) if settings.subsample == 1 or uniform(key, row) < settings.subsample]
        by_output = weighted_derivatives(settings.loss, y, scores, weights)
        if share_trees:
            binning, bins = binned[round_number % len(start)]
            mixed = mix_classes(by_output, stream_key(settings.random_state, CLASS_MIX, round_number))
            shape = shape_tree(bins, binning, mixed, bag, settings, round_number)
        for output, derivatives in enumerate(by_output):
            if not share_trees:
                binning, bins = binned[output]
                shape = shape_tree(bins, binning, derivatives, bag, settings, len(booster.trees))
            tree = copy.deepcopy(shape) if share_trees else shape
            set_leaves(tree, bins, derivatives, bag, settings)
            booster.trees.append(tree)
            booster.binnings.append(binning)
            for row, row_scores in enumerate(scores):
                row_scores[output] += find_leaf(tree, bins[row]).value
    return booster


def mix_classes(by_output: list[Derivatives], key: int) -> Derivatives:
    """Weigh each class's gradient by a random number between −1 and 1, and add up the hessians."""
    gradients, hessians = [0.0] * len(by_output[0][0]), [0.0] * len(by_output[0][0])
    for output, derivatives in enumerate(by_output):
        for row, (gradient, hessian) in enumerate(zip(*derivatives, strict=True)):
            gradients[row] += (2 * uniform(key, output) - 1) * gradient
            hessians[row] += hessian
    return gradients, hessians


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
    most_in_sets = min(max(len(X) // 100, 32), 255) if settings.growth == "symmetric" else 32
    for column in range(len(X[0])):
        values = [row[column] for row in X]
        if column not in n_categories:
            binning.thresholds[column] = choose_thresholds(values, settings.max_bins)
        if n_categories.get(column, 0) > most_in_sets:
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
    row_sums = with_short_hessians(sample) if settings.growth == "symmetric" else sample.row_sums
    penalties = Penalties(
        min_rows=max(math.ceil(settings.min_samples_leaf * rate), min(settings.min_samples_leaf, 20)),
        min_hessian=settings.min_hessian_leaf * sample.hessian_scale,
        l1=settings.l1_regularization * sample.gradient_scale,
        l2=settings.l2_regularization * sample.hessian_scale,
    )

    def find_split(rows: list[int], node_number: int) -> Split | None:
        key = draw(stream_key(seed, FEATURES, tree_number), node_number)
        columns = draw_features(key, settings.max_features or n_columns, n_columns)
        histogram = build_histogram(bins, rows, row_sums, binning.n_bins)
        return best_split(histogram, columns, binning.is_categorical(), penalties) if rows else None

    def find_splits(leaves: list[Node], depth: int) -> list[Split | None]:
        key = draw(stream_key(seed, FEATURES, tree_number), depth)
        columns = draw_features(key, settings.max_features or n_columns, n_columns)
        histograms = [build_histogram(bins, leaf.rows, row_sums, binning.n_bins) for leaf in leaves]
        noise, noise_key = settings.split_noise * chance_gain(row_sums), stream_key(seed, SPLIT_NOISE, tree_number)
        level = Level(histograms, binning.is_categorical(), penalties, noise, draw(noise_key, depth))
        return level.best_splits(columns)

    max_leaves, max_depth = settings.max_leaf_nodes or math.inf, settings.max_depth or math.inf
    if settings.growth == "symmetric":
        return grow_symmetric_tree(bins, list(row_sums), find_splits, int(min(math.log2(max_leaves), max_depth)))
    return grow_tree(bins, list(row_sums), find_split, max_leaves, max_depth)


def shape_tree(
    bins: list[list[int]],
    binning: Binning,
    derivatives: Derivatives,
    bag: list[int],
    settings: Settings,
    tree_number: int,
) -> Node:
    """Choose the splits, and drop those that break the limits on the whole bag."""
    tree = choose_splits(bins, binning, derivatives, bag, settings, tree_number)
    return without_small_leaves(tree, sum_leaves(tree, bins, sums_by_row(derivatives, bag)), settings.penalties())


def set_leaves(tree: Node, bins: list[list[int]], derivatives: Derivatives, bag: list[int], settings: Settings) -> None:
    """Set each leaf from all of its rows in the bag, at full precision."""
    bound = losses.max_step(settings.loss)
    for leaf, sums in sum_leaves(tree, bins, sums_by_row(derivatives, bag)).items():
        leaf.value = min(max(settings.learning_rate * settings.penalties().best_step(sums), -bound), bound)


def sums_by_row(derivatives: Derivatives, bag: list[int]) -> dict[int, Sums]:
    return {row: Sums(derivatives[0][row], derivatives[1][row], 1) for row in bag}
