"""Gradient boosting: each round fits one tree for each output to the gradient of the loss, and steps along it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore.boosting.resume import digest_training, last_data, mark_data
from boostcore.boosting.scored_rows import ScoredRows
from boostcore.data.binning.bin_mapper import Binning
from boostcore.data.rows.copies import find_copies
from boostcore.data.rows.rows import Rows
from boostcore.limits import FEW_CATEGORIES
from boostcore.losses.loss import Loss
from boostcore.metrics.metrics import Metric
from boostcore.model.joining import join, joint_schema
from boostcore.model.model import Model, parts_of
from boostcore.model.predict.predictor import TreePredictor
from boostcore.numerics.random import Purpose, stream_key
from boostcore.runtime.memory import aligned_zeros
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.threads import count_threads
from boostcore.schema import Schema
from boostcore.training.parameters import BoostingParameters, count_features
from boostcore.trees.assembly import assemble, disassemble, with_whole_groupings
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.target_statistics import TargetStatistics
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.growers import TreeSettings
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.histogram.training_columns import OutputColumns, TreeFeatures
from boostcore.trees.learner import TreeLearner
from boostcore.trees.leaves.leaf_assignment import LeafAssignment

_ROWS_PER_SHARING_THREAD = 2**15


@dataclass(frozen=True, eq=False)
class Problem:
    """What to fit. The rows are encoded.

    The rows' `earlier_scores` are those of the first `n_scored` rounds of `earlier`.
    """

    loss: Loss
    n_classes: int | None
    binning: Binning
    training: Rows
    validation: Rows | None
    metrics: list[Metric]
    earlier: Model | None
    n_scored: int = 0
    _found_copies: list[np.ndarray | None] = field(default_factory=list, init=False)

    def copies(self) -> np.ndarray | None:
        """Return what `find_copies` does for the training rows. All of a team's members must ask together."""
        if not self._found_copies:
            self._found_copies.append(find_copies(self.training.columns, self.training.target, self.training.shard))
        return self._found_copies[0]

    @property
    def most_categories(self) -> int:
        return max((len(feature.categories) for feature in self.binning.schema.non_numbers.values()), default=0)

    @property
    def n_rows(self) -> int:
        """The training rows of the whole team."""
        return self.training.shard.n_rows


class GradientBoosting:
    """Each leaf takes its own best step. The constraints in `params` must be lists, as `Constraints` has them."""

    def __init__(self, problem: Problem, params: BoostingParameters) -> None:
        self._problem, self._params, self._n_threads = problem, params, count_threads(params.n_jobs)
        init = params.init if problem.earlier is None else parts_of(problem.earlier).trees.start
        self.training = ScoredRows(problem.training, problem.loss, init, self._n_threads)
        self._gradients, self._hessians = aligned_zeros((2, *self.training.scores.shape), np.float64)
        self._set_derivatives(self.training.scores)
        shard, seed = problem.training.shard, params.random_state
        copies = problem.copies() if problem.most_categories > FEW_CATEGORIES else None
        statistics = TargetStatistics(self._gradients, self._hessians, shard, seed, copies, out_of_fold=True)
        self._features = TreeFeatures(problem.binning, problem.training.columns, statistics, self._n_threads)
        by_feature = params.monotonic_cst
        self._directions = None if by_feature is None else [by_feature[each] for each in self._features.feature_of]
        self._learners = self._make_learners()
        self._last_fitted: dict[int | None, Gradients] = {}
        self._trees: list[BinnedTree] = []
        self._digest: str | None = None
        self.validation = None
        if problem.validation is not None:
            self.validation = ScoredRows(problem.validation, problem.loss, self.training.start, self._n_threads)
            other_bins, self._validation_columns = self._features.other_rows(problem.validation.columns)
            self._validation_assignment = LeafAssignment(other_bins, self._n_threads)
        # The foreign rounds are the first ones, which were fitted to other data.
        self.on_same_data, self.n_foreign = False, 0
        if problem.earlier is not None:
            self._take_up(problem.earlier)

    def add_round(self, number: int) -> dict[str, float]:
        self._set_derivatives(self.training.scores)
        self._keep(self._fit_trees(number, self.training.scores), number)
        return self._metrics()

    def predictor(self, n_rounds: int) -> tuple[Schema, TreePredictor]:
        """Return the first rounds' trees over raw values, and the schema that they read those by."""
        earlier, schema = self._problem.earlier, self._problem.binning.schema
        n_earlier, per_round = 0 if earlier is None else earlier.n_rounds, self._trees_per_round
        start, new_trees = self.training.start, self._trees[: max(n_rounds - n_earlier, 0) * per_round]
        trees = assemble(self._features, start, new_trees, len(start) // per_round, n_earlier * per_round)
        if earlier is not None:
            parts = [(parts_of(earlier).trees, parts_of(earlier).schema), (trees, schema)]
            schema = joint_schema(parts_of(earlier).schema, schema)
            trees = join(parts, schema).first_rounds(n_rounds)
            trees = with_whole_groupings(self._features, trees, schema, range(self.n_foreign, n_earlier))
        fingerprint = mark_data(self.digest(), self.n_foreign)
        return schema, TreePredictor(trees, schema, fingerprint)

    @property
    def _trees_per_round(self) -> int:
        return self._problem.loss.n_outputs

    def digest(self) -> str:
        """All of a team's members must ask together the first time."""
        # Not a cached_property, whose lock in Python 3.11 would stop members that share a process.
        if self._digest is None:
            self._digest = digest_training(self._features, self._problem.training, self._n_threads)
        return self._digest

    def _take_up(self, earlier: Model) -> None:
        """Bring the scores to where an earlier model leaves them."""
        if parts_of(earlier).trees.trees_per_round != self._trees_per_round:
            raise ValueError("With more than two classes, growth and leaf_update must stay as the model has them.")
        digest, n_foreign = last_data(earlier)
        self.on_same_data = digest == self.digest()
        self.n_foreign = (
            n_foreign if self.on_same_data and n_foreign in (0, self._problem.n_scored) else earlier.n_rounds
        )
        if self.n_foreign:
            self._restart_from_earlier_scores()
        if self.n_foreign < earlier.n_rounds:
            # Through the bins, since a Dataset may no longer have its values.
            learner, columns = self._learners[0]
            trees = join([(parts_of(earlier).trees, parts_of(earlier).schema)], self._problem.binning.schema)
            first = self.n_foreign * self._trees_per_round
            for number, (nodes, values) in enumerate(disassemble(self._features, trees, first), start=first):
                _add_tree(self.training, learner.assignment, columns, number, nodes, values)
                self._score_validation(number, nodes, values)

    def _restart_from_earlier_scores(self) -> None:
        for scored, rows in [(self.training, self._problem.training), (self.validation, self._problem.validation)]:
            if scored is not None and rows is not None:
                if rows.earlier_scores is None:
                    raise ValueError(
                        "To train on with other data, make the Dataset afresh: its values are gone or changed."
                    )
                scored.restart_from(rows.earlier_scores)

    def _set_derivatives(self, scores: np.ndarray) -> None:
        self.training.derivatives(scores, self._gradients, self._hessians)

    def _make_learners(self) -> list[tuple[TreeLearner, OutputColumns]]:
        """Threads share a small tree badly, so on few rows they take an output each."""
        has_few_rows = self._problem.n_rows < _ROWS_PER_SHARING_THREAD * self._n_threads
        n_learners = (
            min(self._trees_per_round, self.training.shard.comm.max_concurrent_tasks(self._n_threads))
            if has_few_rows
            else 1
        )
        n_threads = self._n_threads // n_learners
        return [
            (TreeLearner(searched, followed, self._tree_settings(), n_threads, self.training.shard.comm), columns)
            for searched, followed, columns in self._features.training_rows(n_learners, n_threads)
        ]

    def _fit_trees(self, round_number: int, sums: np.ndarray) -> list[BinnedTree]:
        """Fit a tree for each output, and add its values for the training rows to `sums`."""
        idle = list(self._learners)

        def fit_tree(output: int) -> BinnedTree:
            learner, columns = idle.pop()
            columns.select(output)
            gradients = self._gradients_of(output, round_number, learner.n_threads)
            tree = learner.fit_tree(gradients, round_number * len(sums) + output)
            tree = self._with_final_leaves(tree, learner.assignment, output, round_number)
            learner.assignment.add_values(tree.values, sums[output])
            idle.append((learner, columns))
            return tree

        return parallel_map(fit_tree, range(len(sums)), len(idle))

    def _with_final_leaves(
        self, tree: BinnedTree, assignment: LeafAssignment, output: int, round_number: int
    ) -> BinnedTree:
        return self.training.with_final_leaves(
            tree,
            output,
            self._params.learning_rate,
            self._directions,
            lambda: (assignment.nodes(), self._in_bag(round_number)),
        )

    def _bag_key(self, round_number: int) -> int:
        return stream_key(self._params.random_state, Purpose.SUBSAMPLE, round_number)

    def _in_bag(self, round_number: int) -> Any:
        subsample = self._params.subsample
        return subsample == 1 or self.training.shard.uniforms(self._bag_key(round_number)) < subsample

    def _gradients_of(self, output: int, round_number: int, n_threads: int) -> Gradients:
        return self._in_round(output, self._gradients[output], self._hessians[output], round_number, n_threads)

    def _in_round(
        self, output: int | None, gradients: np.ndarray, hessians: np.ndarray, round_number: int, n_threads: int
    ) -> Gradients:
        bag, numbers = (self._params.subsample, self._bag_key(round_number)), self.training.shard.global_rows
        self._last_fitted[output] = Gradients(
            gradients, hessians, n_threads, *bag, self._last_fitted.get(output), numbers, self.training.shard.comm
        )
        return self._last_fitted[output]

    def _keep(self, trees: list[BinnedTree], round_number: int) -> None:
        self._trees += trees
        for number, tree in enumerate(trees, start=round_number * len(trees)):
            self._score_validation(number, tree.nodes, tree.values)

    def _score_validation(self, number: int, nodes: np.ndarray, values: np.ndarray) -> None:
        if self.validation is not None:
            _add_tree(self.validation, self._validation_assignment, self._validation_columns, number, nodes, values)

    def _metrics(self) -> dict[str, float]:
        return {
            f"{name}_{metric.name}": metric.of(rows)
            for metric in self._problem.metrics
            for name, rows in [("training", self.training), ("validation", self.validation)]
            if rows is not None
        }

    def _tree_settings(self) -> TreeSettings:
        problem, params = self._problem, self._params
        n_features = count_features(
            params.max_features, len(problem.binning.schema.names), len(self._features.searched)
        )
        return TreeSettings(
            max_leaves=params.max_leaf_nodes,
            max_depth=params.max_depth,
            min_rows=params.min_samples_leaf,
            min_hessian=params.min_hessian_leaf,
            l1=params.l1_regularization,
            l2=params.l2_regularization,
            n_features=self._features.count_columns(n_features),
            split_subsample=params.split_subsample,
            learning_rate=params.learning_rate,
            max_step=problem.loss.max_step,
            seed=params.random_state,
            constraints=self._features.constraints(Constraints(params.monotonic_cst, params.interaction_cst)),
            symmetric=params.growth == "symmetric",
            split_noise=params.split_noise,
            category_penalty=params.category_penalty,
            out_of_fold_columns=self._features.out_of_fold_columns,
        )


def _add_tree(
    rows: ScoredRows, leaves: LeafAssignment, columns: OutputColumns, number: int, nodes: np.ndarray, values: np.ndarray
) -> None:
    """Add tree `number` to the rows' scores. It has a value a node for its own output, or one for every output."""
    by_output = values.reshape(len(nodes), -1).T
    columns.select(number % len(rows.scores))
    leaves.assign(nodes)
    for output, each in enumerate(by_output, start=number * len(by_output) % len(rows.scores)):
        leaves.add_values(each, rows.scores[output])
