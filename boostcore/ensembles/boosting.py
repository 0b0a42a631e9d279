"""Gradient boosting: each round fits one tree for each output to the gradient of the loss, and steps along it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.data.binned import Binning
from boostcore.data.dataset import Rows
from boostcore.data.targets import relative_weights
from boostcore.ensembles.defaults import count_features
from boostcore.ensembles.parameters import BoostingParameters, starting_scores
from boostcore.ensembles.rounds import History
from boostcore.losses.loss import Loss
from boostcore.model.model import Model
from boostcore.runtime.hashing import Purpose, stream_key
from boostcore.runtime.memory import aligned_zeros
from boostcore.runtime.threads import count_threads
from boostcore.trees.features import Ranking, TreeFeatures
from boostcore.trees.gradients import Gradients
from boostcore.trees.learner import TreeLearner, TreeSettings
from boostcore.trees.refit import Routes
from boostcore.trees.tree import BinnedTree


@dataclass(frozen=True, eq=False)
class Problem:
    """What to fit. The rows are encoded, and `make_model` needs only the trees and the history."""

    loss: Loss
    binning: Binning
    training: Rows
    validation: Rows | None
    make_model: Callable[..., Model]


class ScoredRows:
    """Rows with their running scores, shaped (outputs, rows). They start at `init`, or else at the best constant."""

    def __init__(self, rows: Rows, loss: Loss, init: Any = None) -> None:
        self.targets, self.weights = rows.target, relative_weights(rows.weights)
        self.start = starting_scores(init, loss, self.targets, self.weights, None)
        self.scores = aligned_zeros((loss.n_outputs, len(rows)), np.float64)
        self.scores[:] = self.start[:, None]


class GradientBoosting:
    """Each leaf takes its own Newton step."""

    def __init__(self, problem: Problem, params: BoostingParameters) -> None:
        self._problem, self._params, self._n_threads = problem, params, count_threads(params.n_jobs)
        self._training = ScoredRows(problem.training, problem.loss, params.init)
        self._gradients, self._hessians = aligned_zeros((2, *self._training.scores.shape), np.float64)
        self._set_derivatives(self._training.scores)
        ranking = Ranking(self._gradients, self._hessians, params.random_state)
        self._features = TreeFeatures(problem.binning, problem.training.columns, ranking, self._n_threads)
        bins, self._training_columns = self._features.training_rows(self._n_threads)
        self._learner = TreeLearner(bins, self._tree_settings(), self._n_threads)
        self._last_fitted: dict[int, Gradients] = {}
        self._trees: list[BinnedTree] = []
        self._validation = None
        if problem.validation is not None:
            self._validation = ScoredRows(problem.validation, problem.loss, self._training.start)
            other_bins, self._validation_columns = self._features.other_rows(problem.validation.columns)
            self._validation_routes = Routes(other_bins, self._n_threads)

    def add_round(self, number: int) -> dict[str, float]:
        self._set_derivatives(self._training.scores)
        self._keep(self._fit_trees(number, self._training.scores))
        return self._metrics()

    def model(self, n_rounds: int, history: History) -> Model:
        trees = self._trees[: n_rounds * self._problem.loss.n_outputs]
        return self._problem.make_model(body=self._features.assemble(self._training.start, trees), history=history)

    def _set_derivatives(self, scores: np.ndarray) -> None:
        rows = self._training
        self._problem.loss.derivatives(
            rows.targets, scores, rows.weights, self._gradients, self._hessians, self._n_threads
        )

    def _fit_trees(self, round_number: int, sums: np.ndarray) -> list[BinnedTree]:
        """Fit a tree for each output, and add its values for the training rows to `sums`."""
        trees = []
        for output, output_sums in enumerate(sums):
            self._training_columns.select(output)
            tree = self._learner.fit_tree(self._gradients_of(output, round_number), len(self._trees) + output)
            self._learner.routes.add_values(tree.values, output_sums)
            trees.append(tree)
        return trees

    def _gradients_of(self, output: int, round_number: int) -> Gradients:
        self._last_fitted[output] = Gradients(
            self._gradients[output],
            self._hessians[output],
            self._n_threads,
            self._params.subsample,
            bag_key=stream_key(self._params.random_state, Purpose.SUBSAMPLE, round_number),
            earlier=self._last_fitted.get(output),
        )
        return self._last_fitted[output]

    def _keep(self, trees: list[BinnedTree]) -> None:
        self._trees += trees
        if self._validation is not None:
            for output, tree in enumerate(trees):
                self._validation_columns.select(output)
                self._validation_routes.follow(tree.nodes)
                self._validation_routes.add_values(tree.values, self._validation.scores[output])

    def _metrics(self) -> dict[str, float]:
        # The training loss costs a pass over every row, so it is computed only to be compared.
        if self._validation is None:
            return {}
        loss = self._problem.loss
        return {
            f"{name}_{loss.name}": loss.mean(rows.targets, rows.scores, rows.weights, self._n_threads)
            for name, rows in [("training", self._training), ("validation", self._validation)]
        }

    def _tree_settings(self) -> TreeSettings:
        problem, params = self._problem, self._params
        return TreeSettings(
            max_leaves=params.max_leaf_nodes,
            max_depth=params.max_depth,
            min_rows=params.min_samples_leaf,
            min_hessian=params.min_hessian_leaf,
            l1=params.l1_regularization,
            l2=params.l2_regularization,
            n_features=count_features(params.max_features, len(problem.training.columns)),
            split_subsample=params.split_subsample,
            learning_rate=params.learning_rate,
            max_step=problem.loss.max_step,
            seed=params.random_state,
        )
