"""Rows with their running scores, and the values that a tree's leaves take from them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from boostcore.data.rows.rows import Rows
from boostcore.data.tables.targets import relative_weights
from boostcore.losses.loss import Loss
from boostcore.losses.ranking import LambdaRank
from boostcore.losses.regression import Huber, Quantile
from boostcore.numerics.elementary import portable_exp, portable_log
from boostcore.numerics.minimise import weighted_mean
from boostcore.runtime.memory import aligned_zeros
from boostcore.training.parameters import starting_scores
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.leaves.exact_leaves import minimise_by_node
from boostcore.trees.leaves.leaf_values import average_upwards
from boostcore.trees.leaves.monotone import make_monotone

# Returns each row's node, and whether it is in the bag.
FindNodes = Callable[[], tuple[np.ndarray, Any]]


class ScoredRows:
    """Encoded rows. Their scores, shaped (outputs, rows), start at their offsets plus `init` or the best constant."""

    def __init__(self, rows: Rows, loss: Loss, init: Any, n_threads: int) -> None:
        self.targets, self.weights, self.queries = rows.target, relative_weights(rows.weights, rows.comm), rows.queries
        self.loss = LambdaRank(rows.queries) if isinstance(loss, LambdaRank) and rows.queries is not None else loss
        self.shard, self.n_threads, self._offsets = rows.shard, n_threads, rows.offsets
        loss.check_rows(self.targets, rows.offsets)
        self.start = starting_scores(init, loss, self.targets, self.weights, rows.offsets, rows.comm)
        self.scores = aligned_zeros((loss.n_outputs, len(rows)), np.float64)
        self._mean_target: float | None = None
        self.restart_from(self.start[:, None])

    def restart_from(self, scores: np.ndarray) -> None:
        self.scores[:] = scores if self._offsets is None else scores + self._offsets

    def derivatives(self, scores: np.ndarray, gradients: np.ndarray, hessians: np.ndarray) -> None:
        self.loss.derivatives(self.targets, scores, self.weights, gradients, hessians, self.n_threads)

    def with_final_leaves(
        self, tree: BinnedTree, output: int, learning_rate: float, directions: list[int] | None, find_nodes: FindNodes
    ) -> BinnedTree:
        """Take a tree whose leaves hold Newton steps, and give them what the loss and the constraints call for."""
        tree = within_bounds(self._with_exact_leaves(tree, output, learning_rate, find_nodes), directions)
        if not self.loss.loses_the_total:
            return tree
        return dataclasses.replace(tree, values=tree.values + self.shift_to_total(tree.values.take(find_nodes()[0])))

    def shift_to_total(self, steps: np.ndarray) -> float:
        """Return what to add to these steps, under a log link, for the predictions to add up to the targets."""
        if self._mean_target is None:
            self._mean_target = weighted_mean(self.targets, self.weights, self.shard.comm)
        predicted = weighted_mean(portable_exp(self.scores[0] + steps), self.weights, self.shard.comm)
        return float(portable_log(self._mean_target / predicted)) if self._mean_target else 0.0

    def _with_exact_leaves(
        self, tree: BinnedTree, output: int, learning_rate: float, find_nodes: FindNodes
    ) -> BinnedTree:
        """Where the loss has no useful curvature, set each leaf by the exact minimiser for its residuals."""
        if not isinstance(self.loss, Quantile | Huber):
            return tree
        level, delta = (0.5, self.loss.delta) if isinstance(self.loss, Huber) else (self.loss.levels[output], 0.0)
        node_of_row, in_bag = find_nodes()
        weights = (np.ones(len(self.targets)) if self.weights is None else self.weights) * in_bag
        residuals = self.targets - self.scores[output]
        values = minimise_by_node(
            node_of_row, len(tree.nodes), residuals, weights, level, delta, self.n_threads, self.shard.comm
        )
        average_upwards(tree.nodes, values, tree.weights)
        return dataclasses.replace(tree, values=values * learning_rate)


def within_bounds(tree: BinnedTree, directions: list[int] | None) -> BinnedTree:
    """Apply monotone constraints. This comes after the leaves are set, so that they hold whatever set them."""
    if directions is None:
        return tree
    values = make_monotone(tree.nodes, tree.values, tree.weights, np.array(directions, np.int8))
    average_upwards(tree.nodes, values, tree.weights)
    return dataclasses.replace(tree, values=values)
