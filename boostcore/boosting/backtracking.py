"""Boosting under a user's own loss, whose Newton steps have no known bound.

Where such a loss is nearly straight its hessian is nearly 0, and a Newton step lands far beyond the minimum. The
function gives no value of the loss, but its gradient at the new scores tells which leaves have passed their minimum.
"""

import dataclasses
import math

import numpy as np

from boostcore.boosting.booster import GradientBoosting, Problem
from boostcore.boosting.scored_rows import within_bounds
from boostcore.numerics.exact_sums import sum_by_group
from boostcore.training.parameters import BoostingParameters
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.leaves.leaf_assignment import LeafAssignment
from boostcore.trees.leaves.leaf_values import average_upwards

_MAX_HALVINGS = 100
# The leaves that have passed their minimum may give back this part of the slope that the others still have.
_TOLERATED_RISE = 0.1


class BacktrackingBoosting(GradientBoosting):
    """Halves the steps of the leaves that overshoot. A round that has none calls the function no more than once."""

    def __init__(self, problem: Problem, params: BoostingParameters) -> None:
        super().__init__(problem, params)
        self._set_derivatives(self.training.scores)
        self._node_of_row = np.empty(self.training.scores.shape, np.intp)

    def add_round(self, number: int) -> dict[str, float]:
        steps = np.zeros_like(self.training.scores)
        trees = self._fit_trees(number, steps)
        sums_before = self._leaf_gradients(trees, number)
        # A rate of 1 ends at the minimum but for rounding, and a higher one is meant to pass it.
        intended_overshoot = max(self._params.learning_rate - 1, 0) + 1e-6
        self._set_derivatives(self.training.scores + steps)
        for _ in range(_MAX_HALVINGS):
            # The slope of the loss along each leaf's step, at its end.
            slopes = [
                (after + intended_overshoot * before) * tree.values
                for tree, before, after in zip(trees, sums_before, self._leaf_gradients(trees, number), strict=True)
            ]
            joined = np.concatenate(slopes)
            if math.fsum(joined[joined > 0]) <= _TOLERATED_RISE * -math.fsum(joined[joined < 0]):
                break
            trees = [self._halved(tree, own_slopes > 0) for tree, own_slopes in zip(trees, slopes, strict=True)]
            steps = np.array([tree.values[nodes] for tree, nodes in zip(trees, self._node_of_row, strict=True)])
            self._set_derivatives(self.training.scores + steps)
        self.training.scores += steps
        self._keep(trees, number)
        return self._metrics()

    def _with_final_leaves(
        self, tree: BinnedTree, assignment: LeafAssignment, output: int, round_number: int
    ) -> BinnedTree:
        self._node_of_row[output] = assignment.nodes()
        return within_bounds(tree, self._directions)

    def _leaf_gradients(self, trees: list[BinnedTree], round_number: int) -> list[np.ndarray]:
        """Return for each tree the sum in each leaf of the gradient that was last taken."""
        in_bag = self._in_bag(round_number)
        return [
            sum_by_group(gradients * in_bag, nodes, len(tree.nodes), self.training.shard.comm)
            for tree, gradients, nodes in zip(trees, self._gradients, self._node_of_row, strict=True)
        ]

    def _halved(self, tree: BinnedTree, overshoots: np.ndarray) -> BinnedTree:
        values = np.where(overshoots, tree.values / 2, tree.values)
        average_upwards(tree.nodes, values, tree.weights)
        return within_bounds(dataclasses.replace(tree, values=values), self._directions)
