"""Gradient boosting: each round grows trees on the gradient of the loss, and a leaf model steps along them."""

import numpy as np

from boostcore.boosting.leaf_models import choose_leaf_model
from boostcore.boosting.new_trees import NewTrees
from boostcore.boosting.parameters import BoostingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.boosting.resume import digest_training, last_data, mark_data
from boostcore.boosting.scored_rows import ScoredRows, TrainingRows
from boostcore.limits import FEW_CATEGORIES
from boostcore.model.joining import join, joint_schema
from boostcore.model.model import Model, parts_of
from boostcore.model.predict.predictor import TreePredictor
from boostcore.runtime.threads import count_threads
from boostcore.schema import Schema
from boostcore.trees.assembly import assemble, disassemble, with_whole_groupings
from boostcore.trees.core.feature_plan import FeaturePlan
from boostcore.trees.core.target_statistics import TargetStatistics
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.histogram.training_columns import OutputColumns, TrainingColumns
from boostcore.trees.leaves.leaf_assignment import LeafAssignment


class TreeBooster:
    """The trees so far, and the scores that they give the rows. `params` must be resolved.

    Attributes
    ----------
    on_same_data : whether the last rounds of the problem's earlier model were fitted to these very rows.
    n_rounds_on_other_data : how many of that model's first rounds were not.
    """

    def __init__(self, problem: BoostingProblem, params: BoostingParameters) -> None:
        self._problem = problem
        self.training, self._features = _rows_and_features(problem, params)
        leaf_model = choose_leaf_model(problem.loss, params.leaf_update, params.growth == "symmetric")
        self._new_trees = NewTrees(self.training, self._features, params, leaf_model)
        self._trees: list[BinnedTree] = []
        self._digest: str | None = None
        self.validation = None
        if problem.validation is not None:
            n_threads = self.training.n_threads
            self.validation = ScoredRows(problem.validation, problem.loss, self.training.start, n_threads)
            bins, self._validation_columns = self._features.other_rows(problem.validation.columns)
            self._validation_leaves = LeafAssignment(bins, n_threads)
        self.on_same_data, self.n_rounds_on_other_data = False, 0
        if problem.earlier is not None:
            self._replay(problem.earlier)
        by_feature = params.monotonic_cst
        directions = None if by_feature is None else [by_feature[each] for each in self._features.plan.feature_of]
        self._leaves = leaf_model(self.training, params.learning_rate, directions)

    def add_round(self, number: int) -> dict[str, float]:
        trees, figures = self._leaves.fit_round(self._new_trees.grow, number)
        self._trees += trees
        for tree_number, tree in enumerate(trees, start=number * len(trees)):
            self._score_validation(tree_number, tree.nodes, tree.values)
        return {
            f"{name}_{metric.name}": metric.of(rows)
            for metric in self._problem.metrics
            for name, rows in [("training", self.training), ("validation", self.validation)]
            if rows is not None
        } | figures

    def predictor(self, n_rounds: int) -> tuple[Schema, TreePredictor]:
        """Return the first rounds' trees over raw values, and the schema that they read those by."""
        problem, start, per_round = self._problem, self.training.start, self._new_trees.per_round
        schema, n_earlier = problem.binning.schema, problem.n_earlier_rounds
        new_trees = self._trees[: max(n_rounds - n_earlier, 0) * per_round]
        trees = assemble(self._features.plan, start, new_trees, len(start) // per_round, n_earlier * per_round)
        if problem.earlier is not None:
            earlier = parts_of(problem.earlier)
            schema = joint_schema(earlier.schema, schema)
            trees = join([(earlier.trees, earlier.schema), (trees, problem.binning.schema)], schema)
            replayed = range(self.n_rounds_on_other_data, n_earlier)
            trees = with_whole_groupings(self._features.plan, trees.first_rounds(n_rounds), schema, replayed)
        return schema, TreePredictor(trees, schema, mark_data(self.digest(), self.n_rounds_on_other_data))

    def digest(self) -> str:
        """Return a digest of the training data. All processes must ask together the first time."""
        # Not a cached_property, whose lock in Python 3.11 would stop Dask workers that are threads of one process.
        if self._digest is None:
            self._digest = digest_training(self._features, self._problem.training, self.training.n_threads)
        return self._digest

    def _replay(self, model: Model) -> None:
        """Bring the scores to where an earlier model leaves them."""
        earlier, per_round = parts_of(model), self._new_trees.per_round
        if earlier.trees.trees_per_round != per_round:
            raise ValueError("With more than two classes, growth and leaf_update must stay as the model has them.")
        digest, n_other = last_data(model)
        self.on_same_data = digest == self.digest()
        if not self.on_same_data or n_other not in (0, self._problem.n_rounds_prescored):
            n_other = model.n_rounds
        self.n_rounds_on_other_data = n_other
        if n_other:
            self.training.restart_from_earlier_scores()
            if self.validation is not None:
                self.validation.restart_from_earlier_scores()
        if n_other < model.n_rounds:
            # Through the bins, since a Dataset may no longer have its values.
            (learner, columns), first = self._new_trees.learners[0], n_other * per_round
            trees = join([(earlier.trees, earlier.schema)], self._problem.binning.schema)
            for number, (nodes, values) in enumerate(disassemble(self._features.plan, trees, first), start=first):
                _add_tree(self.training, learner.assignment, columns, number, nodes, values)
                self._score_validation(number, nodes, values)

    def _score_validation(self, number: int, nodes: np.ndarray, values: np.ndarray) -> None:
        if self.validation is not None:
            _add_tree(self.validation, self._validation_leaves, self._validation_columns, number, nodes, values)


def was_last_fitted_to(model: Model, problem: BoostingProblem, params: BoostingParameters) -> bool:
    """Return a booster's `on_same_data`, without making its learners or replaying the model."""
    rows, features = _rows_and_features(problem, params)
    return last_data(model)[0] == digest_training(features, problem.training, rows.n_threads)


def _rows_and_features(problem: BoostingProblem, params: BoostingParameters) -> tuple[TrainingRows, TrainingColumns]:
    """The columns that trees split on depend on the first gradients, by which many categories are put in order."""
    seed, n_threads = params.random_state, count_threads(params.n_jobs)
    init = params.init if problem.earlier is None else parts_of(problem.earlier).trees.start
    init = problem.best_constant() if init is None else init
    rows = TrainingRows(problem.training, problem.loss, init, n_threads, params.subsample, seed)
    copies = problem.copies() if problem.most_categories > FEW_CATEGORIES else None
    statistics = TargetStatistics(rows.gradients, rows.hessians, rows.shard, seed, copies, out_of_fold=True)
    plan = FeaturePlan(problem.binning, problem.training.columns, statistics, n_threads)
    return rows, TrainingColumns(plan, problem.training.columns, rows.shard.comm)


def _add_tree(
    rows: ScoredRows, leaves: LeafAssignment, columns: OutputColumns, number: int, nodes: np.ndarray, values: np.ndarray
) -> None:
    """Add tree `number` to the rows' scores. It has a value a node for its own output, or one for every output."""
    output = number % len(rows.scores)
    columns.select(output)
    leaves.add_tree(nodes, values, rows.scores if values.size > len(nodes) else rows.scores[output])
