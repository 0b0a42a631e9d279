"""Textbook gradient boosting: fit trees to the negative gradient by least squares, then step along them."""

import dataclasses
import math

import numpy as np

from boostcore.boosting.booster import GradientBoosting
from boostcore.boosting.scored_rows import within_bounds
from boostcore.numerics.exact_sums import summarise
from boostcore.numerics.minimise import minimise_along
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.growers import TreeSettings
from boostcore.trees.leaves.leaf_assignment import LeafAssignment

# Where the trees separate the classes the loss has no minimum. This far along, it is zero to rounding.
_LONGEST_LOGIT_STEP = 36.0


class LineSearchBoosting(GradientBoosting):
    def add_round(self, number: int) -> dict[str, float]:
        rows = self.training
        self._set_derivatives(rows.scores)
        self._hessians[:] = 1.0 if rows.weights is None else rows.weights
        direction = np.zeros_like(rows.scores)
        trees = self._fit_trees(number, direction)
        step_size = self._best_step(direction, number)
        factor = self._params.learning_rate * step_size
        shift = rows.shift_to_total(direction[0] * factor) if rows.loss.loses_the_total else 0.0
        rows.scores += direction * factor + shift
        self._keep([dataclasses.replace(tree, values=tree.values * factor + shift) for tree in trees], number)
        return self._metrics() | {"step_size": step_size}

    def _with_final_leaves(
        self, tree: BinnedTree, assignment: LeafAssignment, output: int, round_number: int
    ) -> BinnedTree:
        return within_bounds(tree, self._directions)

    def _best_step(self, direction: np.ndarray, round_number: int) -> float:
        if not (largest := self.training.shard.comm.allreduce_max(np.abs(direction).max(initial=0))):
            return 0.0
        seen_direction = direction / largest * self._in_bag(round_number)

        def slope_at(step: float) -> float:
            self._set_derivatives(self.training.scores + step * direction)
            return summarise(
                (self._gradients * seen_direction).ravel(), self._n_threads, comm=self.training.shard.comm
            ).total

        bounded = math.isfinite(self._problem.loss.max_step)
        return minimise_along(slope_at, _LONGEST_LOGIT_STEP / largest if bounded else 1e150)

    def _tree_settings(self) -> TreeSettings:
        return dataclasses.replace(super()._tree_settings(), learning_rate=1.0, max_step=math.inf)
