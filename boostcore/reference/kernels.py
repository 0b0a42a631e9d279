"""The twins of `boostcore.kernels`, whose docstrings say what each one means.

A twin takes arrays or nested lists, and returns lists where its kernel returns arrays. It checks nothing, and ignores
`n_jobs`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from boostcore.reference import adaboost, binning, linear, losses, trees, weighted_trees
from boostcore.reference import leaves as leaf_values

LAST_BIN, LEAF = 255, -1

Vector = Iterable[Any]
Table = Iterable[Vector]


@dataclass(frozen=True)
class Split:
    column: int
    bin: int
    missing_left: bool
    gain: float


@dataclass(frozen=True)
class Stump:
    column: int
    bin: int
    missing_left: bool
    left_class: int
    right_class: int
    error: float

    def predict(self, bins: Table) -> list[int]:
        sides = [_goes_left(row[self.column], self.bin, self.missing_left) for row in _rows(bins)]
        return [self.left_class if left else self.right_class for left in sides]


@dataclass(frozen=True)
class Tree:
    """Its nodes are numbered level by level, which need not be the kernel's order."""

    column: list[int] = field(default_factory=list)
    bin: list[int] = field(default_factory=list)
    missing_left: list[bool] = field(default_factory=list)
    left: list[int] = field(default_factory=list)
    gain: list[float] = field(default_factory=list)
    weight: list[float] = field(default_factory=list)
    values: list[list[float]] = field(default_factory=list)

    def apply(self, bins: Table) -> list[int]:
        leaves = []
        for row in _rows(bins):
            node = 0
            while self.column[node] != LEAF:
                left = _goes_left(row[self.column[node]], self.bin[node], self.missing_left[node])
                node = self.left[node] + (not left)
            leaves.append(node)
        return leaves


def bin_columns(
    X: Table, thresholds: Table | None = None, *, max_bins: int = 255, n_jobs: int | None = None
) -> tuple[list[list[int]], list[list[float]]]:
    """Return the bins by row, and the thresholds by column."""
    rows = _rows(X)
    if thresholds is None:
        chosen = [binning.choose_thresholds(list(column), max_bins) for column in zip(*rows, strict=True)]
        thresholds = [edges + [math.inf] * (LAST_BIN - len(edges)) for edges in chosen]
    thresholds = _rows(thresholds)
    return binning.bin_rows(rows, thresholds), thresholds


def build_histogram(
    bins: Table, gradients: Vector, hessians: Vector, rows: Vector | None = None, *, n_jobs: int | None = None
) -> list[list[list[float]]]:
    """Return the sums of gradients, hessians and rows, by column and bin."""
    table = [[int(bin) for bin in row] for row in bins]
    sums = [trees.Sums(*pair, n_rows=1) for pair in zip(_floats(gradients), _floats(hessians), strict=True)]
    listed = range(len(table)) if rows is None else map(int, rows)
    histogram = trees.build_histogram(table, listed, dict(enumerate(sums)), [LAST_BIN + 1] * len(table[0]))
    return [_rows(cells) for cells in histogram]


def best_split(
    histogram: Iterable[Table],
    *,
    min_samples_leaf: int = 1,
    min_hessian_leaf: float = 0.0,
    l1_regularization: float = 0.0,
    l2_regularization: float = 0.0,
) -> Split | None:
    """Return the split that gains most, or None."""
    sums = [[trees.Sums(g, h, int(count)) for g, h, count in _rows(cells)] for cells in histogram]
    # Without a penalty, a side that has no hessian has no score.
    min_hessian = max(min_hessian_leaf, 0 if l2_regularization else math.ulp(0))
    penalties = trees.Penalties(min_samples_leaf, min_hessian, l1_regularization, l2_regularization)
    best = trees.best_split(sums, range(len(sums)), [False] * len(sums), penalties)
    return Split(best.column, max(best.left_bins), trees.MISSING in best.left_bins, best.gain) if best else None


def best_stump(bins: Table, labels: Vector, weights: Vector | None = None, *, n_jobs: int | None = None) -> Stump:
    """Return the stump of least weighted 0/1 error."""
    rows, classes = _bins_as_values(bins), _floats(labels)
    weights = _weights(weights, len(rows))
    root = weighted_trees.fit_tree(rows, classes, weights, "error", max_depth=1)
    wrong = [adaboost.predict_class(root, row) != label for row, label in zip(rows, classes, strict=True)]
    left, right = (side.value.index(max(side.value)) for side in root.children or [root, root])
    rule = _rule(root.split) if root.split else (0, LAST_BIN, True)
    return Stump(*rule, left, right, adaboost.weighted_mean(wrong, weights))


def fit_tree(
    bins: Table,
    targets: Vector,
    weights: Vector | None = None,
    *,
    criterion: str = "gini",
    max_depth: int | None = None,
    max_leaf_nodes: int | None = None,
    min_samples_leaf: int = 1,
    n_jobs: int | None = None,
) -> Tree:
    """Grow a classification or regression tree."""
    rows, limits = _bins_as_values(bins), (max_depth, max_leaf_nodes, min_samples_leaf)
    root = weighted_trees.fit_tree(
        rows, _floats(targets), _weights(weights, len(rows)), criterion, *limits, binned=True
    )
    return _flatten(root)


def prune_tree(tree: Tree, ccp_alpha: float) -> Tree:
    """Return the smallest subtree that minimises its leaves' weighted impurity plus `ccp_alpha` for each leaf."""
    pairs = zip(_floats(tree.weight), _rows(tree.values), strict=True)
    # Only differences of cost matter, so a leaf's is taken as 0.
    nodes = [weighted_trees.WeightedNode([], weight, 0.0, values) for weight, values in pairs]
    for number, node in reversed(list(enumerate(nodes))):
        if tree.column[number] != LEAF:
            rule = int(tree.column[number]), bool(tree.missing_left[number]), float(tree.bin[number]) + 0.5
            node.split = weighted_trees.WeightedSplit(*rule, gain=float(tree.gain[number]))
            node.children = nodes[tree.left[number] : tree.left[number] + 2]
            node.cost = node.split.gain + sum(child.cost for child in node.children)
    return _flatten(weighted_trees.prune_tree(nodes[0], ccp_alpha))


def refit_leaves(
    leaves: Vector,
    residuals: Vector,
    weights: Vector | None = None,
    *,
    n_nodes: int,
    loss: str = "squared_error",
    quantile: float = 0.5,
    huber_delta: float = 1.0,
    n_jobs: int | None = None,
) -> list[float]:
    """Return the constant that minimises the loss of each node's residuals."""
    leaves, residuals = [int(node) for node in leaves], _floats(residuals)
    weights = _weights(weights, len(leaves))
    if loss != "squared_error":
        level, delta = quantile if loss == "quantile" else 0.5, huber_delta if loss == "huber" else 0
        return leaf_values.minimise_by_node(leaves, n_nodes, residuals, weights, level, delta)
    rows_by_node: list[list[int]] = [[] for _ in range(n_nodes)]
    for row, node in enumerate(leaves):
        if weights[row] > 0:
            rows_by_node[node].append(row)
    return [weighted_trees.mean_target(residuals, weights, rows) if rows else 0.0 for rows in rows_by_node]


def reweight(log_weights: Vector, losses: Vector, step: float) -> tuple[list[float], list[float]]:
    """Return the new log weights and weights."""
    log_weights = _floats(log_weights)
    weights, _ = adaboost.reweight_logs(log_weights, _floats(losses), step)
    return log_weights, weights


def batch_step(
    X: Table,
    targets: Vector,
    coefficients: Vector,
    weights: Vector | None = None,
    *,
    learning_rate: float,
    loss: str = "squared_error",
    quantile: float = 0.5,
    huber_delta: float = 1.0,
    tweedie_power: float = 1.5,
    l1_regularization: float = 0.0,
    l2_regularization: float = 0.0,
    n_jobs: int | None = None,
) -> tuple[list[float], float]:
    """Return the coefficients after one proximal gradient step, and the mean loss before it."""
    problem = _problem(X, targets, weights, l1_regularization, l2_regularization)
    problem.loss, problem.options = loss, losses.Options((quantile,), huber_delta, tweedie_power)
    mean_loss, _, (moved,) = linear.batch_step(problem, [_floats(coefficients)], learning_rate)
    return moved, mean_loss


def sgd_pass(
    X: Table,
    targets: Vector,
    coefficients: Vector,
    order: Vector,
    weights: Vector | None = None,
    *,
    learning_rate: float | Vector,
    batch_size: int = 1,
    loss: str = "squared_error",
    quantile: float = 0.5,
    huber_delta: float = 1.0,
    tweedie_power: float = 1.5,
    l1_regularization: float = 0.0,
    l2_regularization: float = 0.0,
    n_jobs: int | None = None,
) -> list[float]:
    """Return the coefficients after a gradient step for each batch of rows."""
    problem, order = _problem(X, targets, weights, l1_regularization, l2_regularization), [int(row) for row in order]
    problem.loss, problem.options = loss, losses.Options((quantile,), huber_delta, tweedie_power)
    if not isinstance(learning_rate, Iterable):
        learning_rate = [learning_rate] * math.ceil(len(order) / batch_size)
    (moved,), _ = linear.sgd_pass(problem, [_floats(coefficients)], order, _floats(learning_rate), batch_size)
    return moved


def componentwise_step(
    X: Table, residuals: Vector, weights: Vector | None = None, *, n_jobs: int | None = None
) -> tuple[int, float]:
    """Return the column that best fits the residuals alone, and its coefficient."""
    problem = _problem(X, residuals, weights, 0, 0)
    _, squares, _ = linear.column_moments(problem.rows, problem.weights, len(problem.l1))
    column, (coefficient,) = linear.componentwise_step(problem, [[0.0] for _ in problem.rows], squares, rate=1)
    return column % len(squares), coefficient


def _floats(vector: Vector) -> list[float]:
    return [float(value) for value in vector]


def _rows(table: Table) -> list[list[float]]:
    return [_floats(row) for row in table]


def _weights(weights: Vector | None, n_rows: int) -> list[float]:
    return [1.0] * n_rows if weights is None else _floats(weights)


def _goes_left(bin: float, last_left: int, missing_left: bool) -> bool:
    return missing_left if bin == trees.MISSING else bin <= last_left


def _bins_as_values(bins: Table) -> list[list[float]]:
    return [[math.nan if bin == trees.MISSING else bin for bin in row] for row in _rows(bins)]


def _rule(split: weighted_trees.WeightedSplit) -> tuple[int, int, bool]:
    """A threshold lies midway between two bins. If that is a third bin, it goes right."""
    return split.column, math.floor(min(split.threshold - 0.25, LAST_BIN)), split.missing_left


def _flatten(root: weighted_trees.WeightedNode) -> Tree:
    tree, queue = Tree(), [root]
    for node in queue:
        column, bin, missing_left = _rule(node.split) if node.split else (LEAF, 0, False)
        tree.column.append(column)
        tree.bin.append(bin)
        tree.missing_left.append(missing_left)
        tree.left.append(len(queue) if node.split else 0)
        tree.gain.append(max(node.split.gain, 0.0) if node.split else 0.0)
        tree.weight.append(node.weight)
        tree.values.append(node.value)
        queue += node.children
    return tree


def _problem(X: Table, targets: Vector, weights: Vector | None, l1: float, l2: float) -> linear.Problem:
    rows = [dict(enumerate([*row, 1.0])) for row in _rows(X)]
    weights, n_columns = _weights(weights, len(rows)), len(rows[0]) - 1
    mean = math.fsum(weights) / len(rows)
    relative = [weight / mean for weight in weights]
    return linear.Problem(rows, _floats(targets), relative, [l1] * n_columns + [0], [l2] * n_columns + [0])
