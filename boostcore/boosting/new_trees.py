"""Grows the trees of each round on the training rows' gradients."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from boostcore.boosting.leaf_models import GrownTree, LeafModel, SetLeaves
from boostcore.boosting.parameters import BoostingParameters, TreeOptions
from boostcore.boosting.scored_rows import TrainingRows
from boostcore.numerics.exact_sums import Summariser
from boostcore.numerics.random import Purpose, stream_key
from boostcore.runtime.pool import parallel_map
from boostcore.training.common_parameters import count_features
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.growers import TreeSettings
from boostcore.trees.histogram.class_mix import ClassMix
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.histogram.training_columns import TrainingColumns
from boostcore.trees.learner import TreeLearner

# With fewer rows for each, threads do better to take a tree each than to work on one together.
_MIN_ROWS_PER_THREAD = 2**15


class NewTrees:
    """Its `grow` is the `TreeSource` of a fit. `learners` has one learner for each tree that may grow at once."""

    def __init__(
        self,
        rows: TrainingRows,
        features: TrainingColumns,
        params: BoostingParameters,
        leaves: type[LeafModel],
        options: TreeOptions,
        withheld: Sequence[int] = (),
    ) -> None:
        """No tree splits on the `withheld` features."""
        self._n_outputs, self._loss, self._options = rows.loss.n_outputs, rows.loss, options
        self._gradients = RoundGradients(rows, leaves.mixes_outputs, params.random_state)
        self.per_round = 1 if leaves.has_vector_leaves else rows.loss.n_outputs
        comm, has_few_rows = rows.shard.comm, rows.shard.n_rows < _MIN_ROWS_PER_THREAD * rows.n_threads
        n_learners = min(self.per_round, comm.max_concurrent_tasks(rows.n_threads)) if has_few_rows else 1
        threads_each = rows.n_threads // n_learners
        plan = features.plan
        n_features, n_withheld = len(plan.binning.schema.names), int(np.isin(withheld, plan.searched).sum())
        n_drawn = count_features(params.max_features, n_features, len(plan.searched) - n_withheld)
        constraints = Constraints(params.monotonic_cst, params.interaction_cst).without(withheld, n_features)
        settings = TreeSettings(
            max_leaves=params.max_leaf_nodes,
            max_depth=params.max_depth,
            min_rows=params.min_samples_leaf,
            min_hessian=params.min_hessian_leaf,
            l1=params.l1_regularization,
            l2=params.l2_regularization,
            n_features=plan.count_columns(n_drawn, n_withheld),
            split_subsample=params.split_subsample,
            learning_rate=1.0 if leaves.takes_whole_steps else params.learning_rate,
            max_step=math.inf if leaves.takes_whole_steps else self._max_step(params.learning_rate),
            seed=params.random_state,
            constraints=plan.constraints(constraints),
            symmetric=params.growth == "symmetric",
            split_noise=params.split_noise,
            category_penalty=params.category_penalty,
            out_of_fold_columns=plan.out_of_fold_columns,
            min_gain=params.min_split_gain,
            tree_features=options.tree_features,
            feature_of=plan.feature_of,
        )
        self.learners = [
            (TreeLearner(searched, followed, settings, threads_each, comm), columns)
            for searched, followed, columns in features.training_rows(n_learners, threads_each)
        ]
        self._vector_steps = self.learners[0][0].vector_steps(rows.gradients, rows.hessians, self._gradients.scales)

    def set_learning_rate(self, rate: float) -> None:
        for learner, _ in self.learners:
            learner.set_steps(rate, self._max_step(rate))

    def _max_step(self, learning_rate: float) -> float:
        return min(self._loss.max_step, learning_rate * self._options.max_newton_step)

    def grow(self, round_number: int, set_leaves: SetLeaves) -> list[BinnedTree]:
        self._gradients.start_round(round_number)
        idle = list(self.learners)

        def fit_tree(tree_number: int) -> BinnedTree:
            learner, columns = idle.pop()
            # Trees with vector leaves take the outputs' target statistics in turn.
            output = tree_number % self._n_outputs
            columns.select(output)
            tree = learner.fit_tree(self._gradients.for_tree(output), tree_number)
            tree = set_leaves(GrownTree(tree, round_number, output, learner.assignment.leaves, self._vector_steps.find))
            idle.append((learner, columns))
            return tree

        first = round_number * self.per_round
        return parallel_map(fit_tree, range(first, first + self.per_round), len(idle))


class RoundGradients:
    """Makes the `Gradients` of a round's trees: each output's own, or under `mixes_outputs` a `ClassMix` of them."""

    def __init__(self, rows: TrainingRows, mixes_outputs: bool, seed: int) -> None:
        self._rows, self._seed, self._bag_key = rows, seed, 0
        self._mix = ClassMix(rows.gradients, rows.hessians) if mixes_outputs else None
        self._pairs = list(zip(rows.gradients, rows.hessians, strict=True))
        if self._mix is not None:
            self._pairs.append((self._mix.gradients, self._mix.hessians))
        vectors = [vector for pair in self._pairs for vector in pair]
        constant = range(1, len(vectors), 2) if rows.has_constant_hessians else ()
        summariser = functools.partial(Summariser, n_threads=rows.n_threads, comm=rows.shard.comm, totals=False)
        self._of_outputs: Summariser | None = None
        if mixes_outputs and rows.loss.outputs_have_units:  # whose sizes must be known before they are mixed
            self._of_outputs, vectors, self._pairs = summariser(vectors[:-2]), vectors[-2:], self._pairs[-1:]
            self._says = np.broadcast_to(rows.loss.say_in_splits, rows.loss.n_outputs).tolist()
        self._summariser = summariser(vectors, constant=constant)
        # By output, the `fine_scale` of its gradients and of its hessians. It is a view, which each round updates.
        self.scales = (self._of_outputs or self._summariser).fine_scales.reshape(-1, 2)[: rows.loss.n_outputs]

    def start_round(self, number: int) -> None:
        """Do what the rows have put off, mix their gradients, and summarise those, in one pass or with units two."""
        stages, self._bag_key = self._rows.hand_over(), self._rows.bag_key(number)
        if self._mix is not None:
            # Trees with vector leaves take the outputs' target statistics in turn.
            loss, key = self._rows.loss, stream_key(self._seed, Purpose.CLASS_MIX, number)
            self._mix.draw_weights(key, number % loss.n_outputs, loss.link.couples_outputs)
            if (outputs := self._of_outputs) is not None:
                outputs.update(after=stages)
                self._mix.balance(
                    [outputs.summary(2 * each).size / say for each, say in enumerate(self._says)],
                    [outputs.summary(2 * each + 1).size / (say * say) for each, say in enumerate(self._says)],
                )
                stages = []
            stages.append(self._mix)
        self._summariser.update(after=stages)

    def for_tree(self, output: int) -> Gradients:
        rows, pair = self._rows, output if self._mix is None else len(self._pairs) - 1
        return Gradients(
            *self._pairs[pair],
            subsample=rows.subsample,
            bag_key=self._bag_key,
            summaries=(self._summariser.summary(2 * pair), self._summariser.summary(2 * pair + 1)),
            numbers=rows.shard.global_rows,
            comm=rows.shard.comm,
            has_equal_hessians=rows.has_constant_hessians and rows.weights is None,
        )
