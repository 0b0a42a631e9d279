"""AdaBoost for classes, and AdaBoost.R2 for numbers, over our own trees or any learner as a black box."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.checks import validators as accept
from boostcore.checks.parameters import checked_where_used, parameter
from boostcore.ensembles.cart_setup import TreeTable, WeightedRows, WeightedTreeParameters
from boostcore.ensembles.reweighting import reweight
from boostcore.model.model import Model
from boostcore.numerics.elementary import portable_exp, portable_log
from boostcore.numerics.exact_sums import summarise
from boostcore.numerics.random import Purpose, stream_key, uniforms
from boostcore.trees.core.tree import BinnedTree

MAX_REDRAWS = 10
# An error this near to chance differs from it only by rounding.
_CHANCE_SLACK = 1e-12


@dataclass(kw_only=True, repr=False, eq=False)
class AdaBoostParameters(WeightedTreeParameters):
    n_estimators: Any = parameter(50, accept.whole_number(1), "The most rounds.")
    learning_rate: Any = parameter(1.0, accept.positive_number(), "Multiplies each round's weight.")
    max_depth: Any = parameter(3, accept.whole_number(1, also=(None,)), "The most splits from root to leaf.")
    weighting: Any = parameter(
        "reweight",
        accept.one_of("reweight", "resample"),
        'How the weights reach a tree: in its split criterion, or by drawing rows in proportion ("resample").',
    )
    estimator: Any = parameter(
        None,
        checked_where_used,
        'A scikit-learn estimator to boost in place of our trees. It needs weighting="resample".',
        shapes_model=False,
    )


# Takes the rows' weights, which under resampling count their draws, and a number that is new for each fit. Returns a
# member, and its prediction for every row.
WeakLearner = Callable[[np.ndarray, int], tuple[Any, np.ndarray]]


class AdaBoost(ABC):
    """After `fit`, the lists have an entry for each round that was kept."""

    chance_error: float

    def __init__(self, rows: WeightedRows, params: AdaBoostParameters) -> None:
        self._rows, self._params = rows, params
        self.members: list[Any] = []
        self.errors: list[float] = []
        self.alphas: list[float] = []
        self.weight_sums: list[float] = []
        # The true weights u are `_weights` times exp(`_log_scale`).
        self._log_weights, self._weights = portable_log(rows.weights), np.zeros(len(rows.weights))
        self._log_scale = -portable_log(len(rows.weights))
        self._shift(self._weights, 0.0, 0.0)

    @property
    def weights(self) -> np.ndarray:
        return self._weights * portable_exp(min(self._log_scale, 708 - portable_log(len(self._weights))))

    def fit(self, learner: WeakLearner) -> None:
        for number in range(self._params.n_estimators):
            member, losses, error = self._fit_member(learner, number)
            if error >= self.chance_error - _CHANCE_SLACK:
                if not self.members:
                    self._start_failed(member, error)
                return
            # A perfect member outvotes all the others together.
            alpha = self._alpha(error) if error else sum(self.alphas) + self._alpha(np.finfo(float).eps)
            self._keep(member, error, alpha)
            if not error:
                return
            self._update(losses, alpha)

    def _fit_member(self, learner: WeakLearner, number: int) -> tuple[Any, np.ndarray, float]:
        resample = self._params.weighting == "resample"
        for attempt in range(1 + MAX_REDRAWS * resample):
            draw_number = number * (1 + MAX_REDRAWS) + attempt
            member, predicted = learner(self._times_drawn(draw_number) if resample else self._weights, draw_number)
            losses = self._losses(predicted)
            error = summarise(self._weights * losses).total / self._total
            if error < self.chance_error - _CHANCE_SLACK:
                break
        return member, losses, error

    def _times_drawn(self, draw_number: int) -> np.ndarray:
        n_rows, edges = len(self._weights), np.cumsum(self._weights)
        draws = np.sort(uniforms(stream_key(self._params.random_state, Purpose.RESAMPLE, draw_number), n_rows))
        return np.bincount(np.searchsorted(edges[:-1], draws * edges[-1], "right"), minlength=n_rows).astype(np.float64)

    def _keep(self, member: Any, error: float, alpha: float) -> None:
        if not np.isfinite(4 * (alpha + sum(self.alphas))):
            raise ValueError(f"learning_rate={self._params.learning_rate} takes the votes beyond float64. Lower it.")
        self.weight_sums.append(
            float(portable_exp(self._log_scale + portable_log(self._total))) if self.members else 1.0
        )
        self.members.append(member)
        self.errors.append(error)
        self.alphas.append(alpha)

    def _shift(self, losses: np.ndarray, step: float, log_factor: float) -> None:
        """Multiply each weight by exp(step · loss + log_factor)."""
        self._log_scale += reweight(self._log_weights, losses, step, self._weights) + log_factor
        self._total = summarise(self._weights).total

    @abstractmethod
    def _losses(self, predicted: np.ndarray) -> np.ndarray:
        """Each row's loss, from 0 to 1."""

    @abstractmethod
    def _alpha(self, error: float) -> float: ...

    @abstractmethod
    def _update(self, losses: np.ndarray, alpha: float) -> None: ...

    @abstractmethod
    def _start_failed(self, member: Any, error: float) -> None: ...

    @abstractmethod
    def model(self, table: TreeTable) -> Model:
        """Return the model of members that `tree_learner` fitted."""

    @property
    def history(self) -> dict[str, list[float]]:
        return {"error": list(self.errors), "alpha": list(self.alphas)}


class ClassAdaBoost(AdaBoost):
    @property
    def chance_error(self) -> float:  # type: ignore[override]
        return 1 - 1 / self._rows.n_classes

    def _losses(self, predicted: np.ndarray) -> np.ndarray:
        return (predicted != self._rows.targets).astype(np.float64)

    def _alpha(self, error: float) -> float:
        return float(self._params.learning_rate * portable_log((1 - error) / error * (self._rows.n_classes - 1)) / 2)

    def _update(self, losses: np.ndarray, alpha: float) -> None:
        self._shift(losses, 2 * alpha, -alpha)

    def _start_failed(self, member: Any, error: float) -> None:
        if not self._rows.are_all_alike:  # for then equal votes are all that there is to learn
            advice = "a larger max_depth" if self._params.estimator is None else "a stronger estimator"
            raise ValueError(f"The first weak learner is no better than chance (error {error:.3g}). Try {advice}.")

    def model(self, table: TreeTable) -> Model:
        n_classes = self._rows.n_classes
        ballots = np.array([-1.0, 1.0]) if n_classes == 2 else np.eye(n_classes)
        trees = [
            dataclasses.replace(tree, values=alpha * ballots[tree.values.argmax(axis=1)], gains=_shares(tree) * alpha)
            for tree, alpha in zip(self.members, self.alphas, strict=True)
        ]
        return table.model(trees, "votes", self.history | {"weight_sum": list(self.weight_sums)})


class RegressionAdaBoost(AdaBoost):
    """Drucker's AdaBoost.R2. `loss` shapes each error's share of the largest."""

    chance_error = 0.5

    def __init__(self, rows: WeightedRows, params: AdaBoostParameters, loss: str) -> None:
        super().__init__(rows, params)
        self._loss = loss

    def _losses(self, predicted: np.ndarray) -> np.ndarray:
        sizes = np.abs(predicted - self._rows.targets)
        shares = sizes / (sizes.max() or 1.0)
        return shares if self._loss == "linear" else shares**2 if self._loss == "square" else 1 - portable_exp(-shares)

    def _alpha(self, error: float) -> float:
        return float(self._params.learning_rate * portable_log((1 - error) / error))

    def _update(self, losses: np.ndarray, alpha: float) -> None:
        self._shift(losses, alpha, -alpha)
        self._log_scale = -portable_log(self._total)

    def _start_failed(self, member: Any, error: float) -> None:
        # A median needs a member, and one alone predicts the same whatever its weight.
        self._keep(member, error, 1.0)

    def model(self, table: TreeTable) -> Model:
        pairs = zip(self.members, self.alphas, strict=True)
        trees = [dataclasses.replace(tree, gains=_shares(tree) * alpha) for tree, alpha in pairs]
        return table.model(trees, "identity", self.history, pooling="median", tree_weights=self.alphas)


def _shares(tree: BinnedTree) -> np.ndarray:
    """Each split's share of its tree's gain. The gains themselves are under weights that change scale every round."""
    return tree.gains / (tree.gains.sum() or 1.0)


def tree_learner(table: TreeTable) -> WeakLearner:
    learner = table.learner(table.n_threads)

    def fit(weights: np.ndarray, number: int) -> tuple[BinnedTree, np.ndarray]:
        tree = learner.fit_tree(weights, number)
        by_node = tree.values.argmax(axis=1) if table.rows.n_classes else tree.values[:, 0]
        return tree, by_node.take(table.ranks.find_leaves(tree.nodes))

    return fit
