"""Grows the trees of each round on the training rows' gradients."""

import functools
import math

import numpy as np

from boostcore.boosting.leaf_models import GrownTree, LeafModel, SetLeaves
from boostcore.boosting.parameters import BoostingParameters
from boostcore.boosting.scored_rows import TrainingRows
from boostcore.numerics.random import Purpose, stream_key, uniforms
from boostcore.runtime.pool import parallel_map
from boostcore.training.common_parameters import count_features
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.growers import TreeSettings
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.histogram.training_columns import TrainingColumns
from boostcore.trees.learner import TreeLearner

# With fewer rows for each, threads do better to take a tree each than to work on one together.
_MIN_ROWS_PER_THREAD = 2**15


class NewTrees:
    """Its `grow` is the `TreeSource` of a fit. `learners` has one learner for each tree that may grow at once."""

    def __init__(
        self, rows: TrainingRows, features: TrainingColumns, params: BoostingParameters, leaves: type[LeafModel]
    ) -> None:
        self._rows, self._seed, self._mixes_outputs = rows, params.random_state, leaves.has_vector_leaves
        self.per_round = 1 if leaves.has_vector_leaves else rows.loss.n_outputs
        self._last_gradients: dict[int | None, Gradients] = {}
        comm, has_few_rows = rows.shard.comm, rows.shard.n_rows < _MIN_ROWS_PER_THREAD * rows.n_threads
        n_learners = min(self.per_round, comm.max_concurrent_tasks(rows.n_threads)) if has_few_rows else 1
        self._threads_each = rows.n_threads // n_learners
        n_features = count_features(
            params.max_features, len(features.plan.binning.schema.names), len(features.plan.searched)
        )
        settings = TreeSettings(
            max_leaves=params.max_leaf_nodes,
            max_depth=params.max_depth,
            min_rows=params.min_samples_leaf,
            min_hessian=params.min_hessian_leaf,
            l1=params.l1_regularization,
            l2=params.l2_regularization,
            n_features=features.plan.count_columns(n_features),
            split_subsample=params.split_subsample,
            learning_rate=1.0 if leaves.takes_whole_steps else params.learning_rate,
            max_step=math.inf if leaves.takes_whole_steps else rows.loss.max_step,
            seed=params.random_state,
            constraints=features.plan.constraints(Constraints(params.monotonic_cst, params.interaction_cst)),
            symmetric=params.growth == "symmetric",
            split_noise=params.split_noise,
            category_penalty=params.category_penalty,
            out_of_fold_columns=features.plan.out_of_fold_columns,
        )
        self.learners = [
            (TreeLearner(searched, followed, settings, self._threads_each, comm), columns)
            for searched, followed, columns in features.training_rows(n_learners, self._threads_each)
        ]

    def grow(self, round_number: int, set_leaves: SetLeaves) -> list[BinnedTree]:
        idle = list(self.learners)

        def fit_tree(tree_number: int) -> BinnedTree:
            learner, columns = idle.pop()
            # Trees with vector leaves take the outputs' target statistics in turn.
            output = tree_number % self._rows.loss.n_outputs
            columns.select(output)
            gradients = self._mixed(output, round_number) if self._mixes_outputs else self._of(output, round_number)
            tree, leaves = learner.fit_tree(gradients, tree_number), learner.assignment

            def newton_steps(any_output: int) -> np.ndarray:
                return learner.steps_for(self._of(any_output, round_number))

            tree = set_leaves(GrownTree(tree, round_number, output, leaves.nodes, leaves.add_values, newton_steps))
            idle.append((learner, columns))
            return tree

        first = round_number * self.per_round
        return parallel_map(fit_tree, range(first, first + self.per_round), len(idle))

    def _of(self, output: int, round_number: int) -> Gradients:
        return self._in_bag(output, self._rows.gradients[output], self._rows.hessians[output], round_number)

    def _mixed(self, output: int, round_number: int) -> Gradients:
        """A random mix of the classes' gradients, for a tree that serves them all.

        A class then never chooses its own splits, so it cannot fit its own noise with them, and a round searches once
        however many classes there are.
        """
        rows, n_outputs = self._rows, self._rows.loss.n_outputs
        mix = 2 * uniforms(stream_key(self._seed, Purpose.CLASS_MIX, round_number), n_outputs) - 1
        # Splits on the round's target statistics must rise, so the class that they are of must count for the mix and
        # not against it. The classes' gradients add up to 0, so only its distance from the mean weight matters.
        mix *= 1 if mix[output] >= math.fsum(mix) / n_outputs else -1
        # Class by class, since NumPy's own order of adding depends on the number of rows.
        gradients = functools.reduce(np.add, map(np.multiply, mix, rows.gradients))
        return self._in_bag(None, gradients, functools.reduce(np.add, rows.hessians), round_number)

    def _in_bag(self, output: int | None, gradients: np.ndarray, hessians: np.ndarray, round_number: int) -> Gradients:
        rows, last = self._rows, self._last_gradients.get(output)
        bag, shard = (rows.subsample, rows.bag_key(round_number)), rows.shard
        new = Gradients(gradients, hessians, self._threads_each, *bag, last, shard.global_rows, shard.comm)
        self._last_gradients[output] = new
        return new
