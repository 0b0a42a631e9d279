"""Leaf models. Once a tree's splits are chosen, a leaf model sets its leaves and moves the rows' scores by them."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostcore.boosting.scored_rows import TrainingRows
from boostcore.losses.loss import Loss
from boostcore.numerics.exact_sums import sum_by_group, summarise
from boostcore.numerics.minimise import minimise_along
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.leaves.exact_leaves import minimise_leaves, whole_weights
from boostcore.trees.leaves.leaf_sums import average_upwards
from boostcore.trees.leaves.monotone import make_monotone
from boostcore.trees.leaves.residuals import Residuals
from boostcore.trees.leaves.row_leaves import RowLeaves

# Where the trees separate the classes the loss has no minimum. This far along, it is zero to rounding.
_LONGEST_LOGIT_STEP = 36.0
_MAX_HALVINGS = 100
# The leaves that have passed their minimum may give back this part of the slope that the others still have.
_TOLERATED_RISE = 0.1


class GrownTree(NamedTuple):
    """A tree whose leaves hold Newton steps, and what is known of its training rows until the next one is grown."""

    tree: BinnedTree
    round_number: int
    output: int
    leaves: RowLeaves
    # Returns the Newton steps of every output, shaped (nodes, outputs).
    vector_steps: Callable[[], np.ndarray]


SetLeaves = Callable[[GrownTree], BinnedTree]
# Grows the trees of a round on the rows' present derivatives, and returns what the function makes of each.
TreeSource = Callable[[int, SetLeaves], list[BinnedTree]]
# A round's finished trees, and any figures for the history.
FittedRound = tuple[list[BinnedTree], dict[str, float]]


class LeafModel:
    """The plain leaf model, in which each leaf keeps its Newton step. Others override `set_leaves` and `fit_round`.

    `directions` are the monotone constraints, by column.
    """

    # Whether a round has one tree for all outputs, and not one for each.
    has_vector_leaves = False
    # Whether that tree is grown on a mix of their gradients.
    mixes_outputs = False
    # Whether the trees are to come with whole steps, which neither the learning rate nor the loss has shortened.
    takes_whole_steps = False

    def __init__(self, rows: TrainingRows, learning_rate: float, directions: list[int] | None) -> None:
        self.rows, self.learning_rate = rows, learning_rate
        self._directions = None if directions is None else np.array(directions, np.int8)

    def restart(self) -> None:
        """Take note that the rows' scores were set from outside."""

    def fit_round(self, grow: TreeSource, number: int) -> FittedRound:
        self.rows.renew_derivatives()
        return grow(number, self.set_leaves), {}

    def set_leaves(self, grown: GrownTree) -> BinnedTree:
        """Return the finished tree, and add it to the scores. Threads may do this for several outputs at once."""
        tree, units = grown.tree, self.rows.loss.units
        return self._add(tree if units is None else tree.with_values(tree.values * units[grown.output]), grown)

    def _add(self, tree: BinnedTree, grown: GrownTree) -> BinnedTree:
        tree = self.constrain(tree)
        if self.rows.is_shifted_to_total:
            scores = self.rows.scores[grown.output].copy()
            grown.leaves.add_values(tree.values, scores)
            tree = tree.with_values(tree.values + self.rows.shift_to_total(scores, grown.output))
        self.rows.add_tree(grown.leaves, tree.values, grown.output)
        return tree

    def add_to(self, steps: np.ndarray, grown: GrownTree) -> BinnedTree:
        """Add a tree to `steps` and not yet to the scores, for a leaf model that looks at the whole round first."""
        tree = self.constrain(grown.tree)
        grown.leaves.add_values(tree.values, steps[grown.output])
        return tree

    def constrain(self, tree: BinnedTree) -> BinnedTree:
        """Apply monotone constraints. This comes after the leaves are set, so that they hold whatever set them."""
        if self._directions is None:
            return tree
        return _with_leaves(tree, make_monotone(tree.nodes, tree.values, tree.weights, self._directions))


class ExactLeaves(LeafModel):
    """For a loss with no useful curvature: each leaf takes the exact minimiser of the loss of its residuals."""

    def __init__(self, rows: TrainingRows, learning_rate: float, directions: list[int] | None) -> None:
        super().__init__(rows, learning_rate, directions)
        by_target = (rows.loss.exact_weights(rows.target_of(each), rows.weights) for each in range(rows.loss.n_targets))
        self._weights = [whole_weights(each, rows.scores.shape[1], rows.shard.comm) for each in by_target]

    def set_leaves(self, grown: GrownTree) -> BinnedTree:
        rows = self.rows
        level, delta = rows.loss.exact_leaves(grown.output)  # type: ignore[misc]
        bag = rows.subsample, rows.bag_key(grown.round_number), rows.shard.global_rows
        target, weights = rows.target_of(grown.output), self._weights[grown.output % len(self._weights)]
        residuals = Residuals(grown.leaves, target, rows.scores[grown.output], weights, *bag)
        values = minimise_leaves(residuals, level, delta, rows.shard.comm)
        average_upwards(grown.tree.nodes, values, grown.tree.weights)
        return self._add(grown.tree.with_values(values * self.learning_rate), grown)


class VectorLeaves(LeafModel):
    """For many classes, several targets or a distribution: one tree a round, with a Newton step for each output."""

    has_vector_leaves = mixes_outputs = True

    def set_leaves(self, grown: GrownTree) -> BinnedTree:
        values, units = grown.vector_steps(), self.rows.loss.units
        values = values if units is None else values * units
        self.rows.add_tree(grown.leaves, values, grown.output)
        return grown.tree.with_values(values)


class CommonLeaves(LeafModel):
    """For ordered classes: one tree a round, whose leaves move all of a row's scores by one Newton step.

    The tree also moves each output by a step of its own, which is the same in every leaf.
    """

    has_vector_leaves = True

    def set_leaves(self, grown: GrownTree) -> BinnedTree:
        rows, tree = self.rows, self.constrain(grown.tree)
        own_steps = rows.loss.steps_between_outputs(
            rows.targets, rows.scores, rows.weights, self.learning_rate, rows.n_threads, rows.shard.comm
        )
        values = tree.values[:, None] + own_steps
        rows.add_tree(grown.leaves, values, grown.output)
        return tree.with_values(values)


class LineSearchLeaves(LeafModel):
    """Textbook gradient boosting: fit trees to the negative gradient by least squares, then step along them."""

    takes_whole_steps = True

    def fit_round(self, grow: TreeSource, number: int) -> FittedRound:
        rows, scores = self.rows, self.rows.scores_to_fit()
        rows.take_derivatives(scores)
        rows.hessians[:] = 1.0 if rows.weights is None else rows.weights
        direction = np.zeros_like(rows.scores)
        trees = grow(number, functools.partial(self.add_to, direction))
        step_size = self._best_step(scores, direction, number)
        factor = self.learning_rate * step_size
        shift = rows.shift_to_total(rows.scores[0] + direction[0] * factor) if rows.is_shifted_to_total else 0.0
        rows.scores[:] += direction * factor + shift
        return [tree.with_values(tree.values * factor + shift) for tree in trees], {"step_size": step_size}

    def _best_step(self, scores: np.ndarray, direction: np.ndarray, round_number: int) -> float:
        rows, comm = self.rows, self.rows.shard.comm
        if not (largest := comm.allreduce_max(np.abs(direction).max(initial=0))):
            return 0.0
        seen_direction = direction / largest * rows.in_bag(round_number)

        def slope_at(step: float) -> float:
            rows.take_derivatives(scores + step * direction)
            return summarise((rows.gradients * seen_direction).ravel(), rows.n_threads, comm=comm).total

        return minimise_along(slope_at, _LONGEST_LOGIT_STEP / largest if math.isfinite(rows.loss.max_step) else 1e150)


class BacktrackingLeaves(LeafModel):
    """For a user's own loss, whose Newton steps have no known bound: halves the steps of the leaves that overshoot.

    Where such a loss is nearly straight its hessian is nearly 0, and a Newton step lands far beyond the minimum. The
    function gives no value of the loss, but its gradient at the new scores tells which leaves have passed theirs.
    The next round starts from that gradient, so a round without overshoots calls the function only once.
    """

    def __init__(self, rows: TrainingRows, learning_rate: float, directions: list[int] | None) -> None:
        super().__init__(rows, learning_rate, directions)
        self._node_of_row = np.empty(rows.scores.shape, np.intp)

    def restart(self) -> None:
        self.rows.take_derivatives(self.rows.scores)

    def fit_round(self, grow: TreeSource, number: int) -> FittedRound:
        rows, steps = self.rows, np.zeros_like(self.rows.scores)

        def add_to_steps(grown: GrownTree) -> BinnedTree:
            self._node_of_row[grown.output] = grown.leaves.nodes()
            return self.add_to(steps, grown)

        trees = grow(number, add_to_steps)
        sums_before = self._leaf_gradients(trees, number)
        # A rate of 1 ends at the minimum but for rounding, and a higher one is meant to pass it.
        intended_overshoot = max(self.learning_rate - 1, 0) + 1e-6
        rows.take_derivatives(rows.scores + steps)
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
            rows.take_derivatives(rows.scores + steps)
        rows.scores[:] += steps
        return trees, {}

    def _leaf_gradients(self, trees: list[BinnedTree], round_number: int) -> list[np.ndarray]:
        """Return for each tree the sum in each leaf of the gradient that was last taken."""
        in_bag = self.rows.in_bag(round_number)
        return [
            sum_by_group(gradients * in_bag, nodes, len(tree.nodes), self.rows.shard.comm)
            for tree, gradients, nodes in zip(trees, self.rows.gradients, self._node_of_row, strict=True)
        ]

    def _halved(self, tree: BinnedTree, overshoots: np.ndarray) -> BinnedTree:
        return self.constrain(_with_leaves(tree, np.where(overshoots, tree.values / 2, tree.values)))


def choose_leaf_model(loss: Loss, leaf_update: str, symmetric: bool, is_monotone: bool = False) -> type[LeafModel]:
    if leaf_update == "line_search":
        if not loss.allows_line_search:
            what = "several targets" if loss.n_targets > 1 else f"the {loss.name} loss"
            raise ValueError(f'leaf_update="line_search" does not work with {what}. Leave it at "newton".')
        return LineSearchLeaves
    if loss.is_custom:
        return BacktrackingLeaves
    if loss.moves_outputs_together and loss.n_outputs > 1:
        return CommonLeaves
    # A mix of gradients has no direction for a constraint to follow, and vector leaves take only plain Newton steps.
    can_share = not (is_monotone or loss.loses_the_total or loss.exact_leaves())
    if (symmetric and loss.link.couples_outputs) or (
        can_share and (loss.n_targets > 1 or loss.link.gives_distribution)
    ):
        return VectorLeaves
    return LeafModel if loss.exact_leaves() is None else ExactLeaves


def _with_leaves(tree: BinnedTree, values: np.ndarray) -> BinnedTree:
    """Each inner node takes the weighted mean of its leaves."""
    average_upwards(tree.nodes, values, tree.weights)
    return tree.with_values(values)
