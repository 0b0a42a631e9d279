"""Gradient boosting: each round grows trees on the gradient of the loss, and a leaf model steps along them."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from boostcore.boosting.derive.learner import ExtendedTable
from boostcore.boosting.leaf_models import LeafModel, choose_leaf_model
from boostcore.boosting.lines.linear_leaves import LinearLeaves, scaled, scores_of
from boostcore.boosting.mixture import member_of_round, parameters_of_a_seed
from boostcore.boosting.new_trees import NewTrees
from boostcore.boosting.parameters import BoostingParameters
from boostcore.boosting.problem import BoostingProblem, training_loss
from boostcore.boosting.resume import digest_training, has_digest, last_data, mark_data, require_same_members
from boostcore.boosting.scored_rows import ScoredRows, TrainingRows
from boostcore.data.rows.rows import Rows
from boostcore.derived.derivation import Derivation
from boostcore.limits import FEW_CATEGORIES
from boostcore.model.joining import join, joint_schema, shift_features
from boostcore.model.model import Model, parts_of
from boostcore.model.predict.predictor import TreePredictor
from boostcore.model.trees import LEAF
from boostcore.runtime.threads import count_threads
from boostcore.schema import Schema
from boostcore.trees.assembly import assemble, disassemble, with_whole_groupings
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.feature_plan import FeaturePlan
from boostcore.trees.core.target_statistics import TargetStatistics
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.histogram.training_columns import OutputColumns, TrainingColumns
from boostcore.trees.leaf_regressions import LineRows
from boostcore.trees.leaves.leaf_assignment import LeafAssignment


class _Member(NamedTuple):
    """One run of boosting on the training rows. Where a model is the mean of several, they take the rounds in turn."""

    rows: TrainingRows
    new_trees: NewTrees
    leaves: LeafModel


class _RoutedRows(NamedTuple):
    """Rows with what sends them through a tree."""

    rows: ScoredRows
    leaves: LeafAssignment
    columns: OutputColumns
    line_rows: LineRows | None

    def add_tree(self, number: int, nodes: np.ndarray, values: np.ndarray, lines: np.ndarray) -> None:
        """Add tree `number` to the scores. It has a value a node for its own output, or one for every output."""
        scores = self.rows.scores
        output = number % len(scores)
        self.columns.select(output)
        self.leaves.add_tree(nodes, values, scores if values.size > len(nodes) else scores[output])
        if self.line_rows is not None:
            self.line_rows.add(self.leaves.leaves, lines, scores_of(values, scores, output))


class TreeBooster:
    """The trees so far, and the scores that they give the rows. `params` must be resolved.

    Attributes
    ----------
    on_same_data : whether the last rounds of the problem's earlier model were fitted to these very rows.
    n_rounds_on_other_data : how many of that model's first rounds were not.
    """

    def __init__(
        self, problem: BoostingProblem, params: BoostingParameters, surveyed: np.ndarray | None = None
    ) -> None:
        """`surveyed` numbers the training rows whose scores `survey` is to give."""
        self._problem, self._trees, self._followers = problem, list[BinnedTree](), list[_RoutedRows]()
        rows, self._table, self._features = _rows_and_features(problem, params)
        self._members = self._make_members(rows, params)
        self._start, self._n_threads, self._per_round = rows.start, rows.n_threads, self._members[0].new_trees.per_round
        self._lines = LinearLeaves(problem, params, self._table, self._features, [each.rows for each in self._members])
        self._digest: str | None = None
        self.validation = None if problem.validation is None else self._follow(problem.validation)
        self._further_validation = [self._follow(rows) for rows in problem.validation_sets[1:]]
        self._surveyed: np.ndarray | ScoredRows | None = None
        if surveyed is not None and (self._table.is_out_of_fold or self._lines.are_in_use):
            self._surveyed = self._follow(problem.training.take(surveyed), with_lines=False)
        elif surveyed is not None:
            self._surveyed = problem.training.shard.take(surveyed)[0]
        self.on_same_data, self.n_rounds_on_other_data = False, 0
        if problem.earlier is not None:
            self._replay(problem.earlier)

    def _make_members(self, rows: TrainingRows, params: BoostingParameters) -> list[_Member]:
        inputs = [recipe.inputs for recipe in self._problem.recipes]
        of_inputs = Constraints.of_stated(params.monotonic_cst, params.interaction_cst, self._problem.binning.schema)
        constraints = of_inputs.extended(self._table.n_inputs, inputs)
        params = dataclasses.replace(params, monotonic_cst=constraints.directions, interaction_cst=constraints.groups)
        directions = constraints.directions and [
            constraints.directions[each] for each in self._features.plan.feature_of
        ]
        members, derived = list[_Member](), list(enumerate(self._problem.recipes, start=self._table.n_inputs))
        for seed, own in itertools.product(range(params.n_seeds), parameters_of_a_seed(params)):
            withheld = [position for position, recipe in derived if seed in recipe.withheld_from]
            own_rows = _training_rows(self._problem, params) if members else rows
            leaf_model = choose_leaf_model(rows.loss, own.leaf_update, own.growth == "symmetric", any(directions or ()))
            new_trees = NewTrees(own_rows, self._features, own, leaf_model, self._problem.tree_options, withheld)
            members.append(_Member(own_rows, new_trees, leaf_model(own_rows, own.learning_rate, directions)))
        for member in members:
            member.rows.share_the_total([each.rows for each in members])
        return members

    def set_learning_rate(self, rate: float) -> None:
        """Use another rate from the next round on, in a fit of one member with constant leaves and Newton steps."""
        (member,) = self._members
        member.leaves.learning_rate = rate
        member.new_trees.set_learning_rate(rate)

    def _follow(self, rows: Rows, with_lines: bool = True) -> ScoredRows:
        """Return rows whose scores will be kept as the model's."""
        bins, columns = self._features.other_rows(table := self._table.columns_of(rows, self._n_threads))
        scored = ScoredRows(rows, self._problem.loss, self._start, self._n_threads)
        line_rows = self._lines.reading(rows, table) if with_lines else None
        self._followers.append(_RoutedRows(scored, LeafAssignment(bins, self._n_threads), columns, line_rows))
        return scored

    def _member_of(self, round_number: int) -> _Member:
        return self._members[member_of_round(round_number, len(self._members), len(self._start))]

    def add_round(self, number: int) -> dict[str, float]:
        n_members, member = len(self._members), self._member_of(number)
        trees, figures = member.leaves.fit_round(self._lines.around(member.new_trees.grow), number)
        for tree_number, tree in enumerate(trees, start=number * len(trees)):
            self._trees.append(tree := tree if n_members == 1 else tree.with_values(tree.values / n_members))
            lines = self._lines.finish(tree_number)
            for follower in self._followers:
                follower.add_tree(tree_number, tree.nodes, tree.values, lines)
        if not self._problem.metrics:
            return figures
        further = [(f"validation{place}", rows) for place, rows in enumerate(self._further_validation, start=2)]
        return {
            f"{name}_{metric.name}": metric.of(rows)
            for metric in self._problem.metrics
            for name, rows in [("training", self.training), ("validation", self.validation), *further]
            if rows is not None
        } | figures

    @property
    def training(self) -> ScoredRows:
        """The training rows, with the mean of the members' scores."""
        if len(self._members) == 1:
            return self._members[0].rows
        mean = ScoredRows(self._problem.training, self._problem.loss, self._start, self._n_threads)
        np.mean([member.rows.scores for member in self._members], axis=0, out=mean.scores)
        return mean

    @property
    def scored_sets(self) -> list[ScoredRows]:
        """The training rows, and then each set of validation rows."""
        return [self.training, *([] if self.validation is None else [self.validation]), *self._further_validation]

    def survey(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores that the model gives this process's surveyed rows, and their targets."""
        if isinstance(self._surveyed, ScoredRows):
            return self._surveyed.scores, self._surveyed.targets
        rows = self.training
        return rows.scores[:, self._surveyed], rows.targets[..., self._surveyed]

    def gains_by_input(self) -> np.ndarray:
        """Return the total gain of the new trees' splits. That of a derived feature counts for each of its inputs."""
        columns, gains = (
            np.hstack([tree.nodes["column"] for tree in self._trees]),
            np.hstack([tree.gains for tree in self._trees]),
        )
        features = self._features.plan.feature_of[columns[columns != LEAF]]
        totals = np.bincount(features, gains[columns != LEAF], self._table.columns.n_columns).astype(np.float64)
        for position, recipe in enumerate(self._problem.recipes, start=self._table.n_inputs):
            totals[list(recipe.inputs)] += totals[position] / len(recipe.inputs)
        return totals[: self._table.n_inputs]

    def predictor(self, n_rounds: int) -> tuple[Schema, TreePredictor]:
        """Return the first rounds' trees over raw values, and the schema that they read those by."""
        problem, start, per_round, plan = self._problem, self._start, self._per_round, self._features.plan
        schema, n_earlier, derived = problem.binning.schema, problem.n_earlier_rounds, self._table.features
        new_trees = self._trees[: max(n_rounds - n_earlier, 0) * per_round]
        trees = self._lines.added_to(assemble(plan, start, new_trees, len(start) // per_round, n_earlier * per_round))
        if problem.earlier is not None:
            earlier = parts_of(problem.earlier)
            schema, n_inherited = joint_schema(earlier.schema, schema), self._n_inherited_features(problem.earlier)
            inherited = Derivation(earlier.schema, earlier.derived[:n_inherited]).under(schema)
            derived = inherited.features + Derivation(problem.binning.schema, derived).under(schema).features
            trees = shift_features(trees, self._table.n_inputs, n_inherited)
            trees = join([(earlier.trees, earlier.schema), (trees, problem.binning.schema)], schema)
            replayed = range(self.n_rounds_on_other_data, n_earlier)
            trees = with_whole_groupings(plan, trees.first_rounds(n_rounds), schema, replayed)
        return schema, TreePredictor(trees, schema, mark_data(self.digest(), self.n_rounds_on_other_data), derived)

    def digest(self) -> str:
        """Return a digest of the training data. All processes must ask together the first time."""
        # Not a cached_property, whose lock in Python 3.11 would stop Dask workers that are threads of one process.
        if self._digest is None:
            self._digest = digest_training(self._features, self._problem.training, self._n_threads)
        return self._digest

    def _n_inherited_features(self, earlier: Model) -> int:
        """On the same data, an earlier model's last derived features are this fit's own."""
        return len(parts_of(earlier).derived) - len(self._table.features) * self.on_same_data

    def _has_features_of(self, earlier: Model, first_round: int) -> bool:
        """Whether its trees from that round on split only on what this fit has. A damaged file's digest may lie."""
        trees, n_inputs = parts_of(earlier).trees, self._table.n_inputs
        features = trees.feature[trees.tree_starts[first_round * trees.trees_per_round] :]
        n_inherited = len(parts_of(earlier).derived) - len(self._table.features)
        return n_inherited >= 0 and not ((features >= n_inputs) & (features < n_inputs + n_inherited)).any()

    def _replay(self, model: Model) -> None:
        """Bring the scores to where an earlier model leaves them."""
        earlier, members = parts_of(model), self._members
        if earlier.trees.trees_per_round != self._per_round:
            raise ValueError(
                "With several scores a row, growth, leaf_update and monotonic_cst must stay as the model has them."
            )
        _, n_other = last_data(model)
        is_alike = has_digest(model, self.digest(), self._features, self._problem.training, self._n_threads)
        self.on_same_data = is_alike and self._has_features_of(model, n_other)
        if not self.on_same_data or n_other not in (0, self._problem.n_rounds_prescored):
            n_other = model.n_rounds
        self.n_rounds_on_other_data = n_other
        if n_other:
            for rows in [*(each.rows for each in members), *(each.rows for each in self._followers)]:
                rows.restart_from_earlier_scores()
        if n_other < model.n_rounds:
            require_same_members(len(members), model)
            # Through the bins, since a Dataset may no longer have its values.
            first, n_inputs = n_other * self._per_round, self._table.n_inputs
            trees = join([(earlier.trees, earlier.schema)], self._problem.binning.schema)
            trees = shift_features(trees, n_inputs + (n_inherited := self._n_inherited_features(model)), -n_inherited)
            for number, (nodes, values) in enumerate(disassemble(self._features.plan, trees, first), start=first):
                member = self._member_of(number // self._per_round)
                learner, columns = member.new_trees.learners[0]
                own = _RoutedRows(member.rows, learner.assignment, columns, self._lines.training)
                lines = self._lines.of_tree(trees, number)
                own.add_tree(number, nodes, values * len(members), scaled(lines, len(members)))
                for follower in self._followers:
                    follower.add_tree(number, nodes, values, lines)
        for member in members:
            member.leaves.restart()


def was_last_fitted_to(model: Model, problem: BoostingProblem, params: BoostingParameters) -> bool:
    """Return a booster's `on_same_data`, without making its learners or replaying the model."""
    rows, _, features = _rows_and_features(problem, params)
    digest = digest_training(features, problem.training, rows.n_threads)
    return has_digest(model, digest, features, problem.training, rows.n_threads)


def _training_rows(problem: BoostingProblem, params: BoostingParameters) -> TrainingRows:
    init = params.init if problem.earlier is None else parts_of(problem.earlier).trees.start
    loss, n_threads = training_loss(problem.loss, params), count_threads(params.n_jobs)
    init = problem.best_constant() if init is None and loss is problem.loss else init
    bags = params.subsample, params.random_state, problem.tree_options.rounds_per_bag
    return TrainingRows(problem.training, loss, init, n_threads, *bags)


def _rows_and_features(
    problem: BoostingProblem, params: BoostingParameters
) -> tuple[TrainingRows, ExtendedTable, TrainingColumns]:
    """The columns that trees split on depend on the first gradients, by which many categories are put in order."""
    table, rows = problem.extended_table(count_threads(params.n_jobs)), _training_rows(problem, params)
    copies = problem.copies() if problem.most_categories > FEW_CATEGORIES else None
    seed, first = params.random_state, rows
    if problem.most_categories > FEW_CATEGORIES and training_loss(problem.loss, params) is not problem.loss:
        # Further rounds may have another spread factor, and must still find the same columns.
        start = problem.best_constant() if params.init is None else params.init
        first = TrainingRows(problem.training, problem.loss, start, rows.n_threads)
    statistics = TargetStatistics(first.gradients, first.hessians, rows.shard, seed, copies, out_of_fold=True)
    plan = FeaturePlan(table.binning, table.columns, statistics, rows.n_threads)
    return rows, table, TrainingColumns(plan, table.columns, rows.shard.comm)
