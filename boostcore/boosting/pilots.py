"""Pilots: quick fits at a high learning rate, whose held-out loss shows what the real fit needs.

How far a fit gets depends on its *total shrinkage*: the learning rate times the rounds. Pilots find the total at which
the held-out loss stops falling. On a large table they also race the two growths.
"""

import dataclasses
import math

from boostcore.boosting.auto_parameters import MAX_ROUNDS, full_category_penalty, longest_rate
from boostcore.boosting.held_out_fits import Curves, HeldOutFits, HoldOut, hold_outs_of
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.data.tables.targets import group_numbers
from boostcore.metrics.metrics import make_metric
from boostcore.training.folds import Units

N_FOLDS = 5
_RACED_ROUNDS = 6


@dataclasses.dataclass(frozen=True)
class Pace:
    """A pilot boosts at `rate` until it is half as far again as its best round, and `patience` rounds more.

    A loss within `tolerance` of the lowest counts as the best.
    """

    rate: float
    max_rounds: int
    patience: int
    tolerance: float


# Rounds on a large table are dear, and its held-out loss is steady enough to be read from few.
USUAL_PACE, LARGE_TABLE_PACE = Pace(0.25, 150, 10, 0), Pace(0.5, 40, 4, 0.002)


def pilot_hold_outs(problem: BoostingProblem, seed: int) -> list[HoldOut]:
    """Return more of them for fewer rows, and none where there are too few groups to divide."""
    rows = problem.training
    groups = None if problem.groups is None else group_numbers(problem.groups, "groups")
    copies = problem.copies() if groups is None else None
    units = Units(rows.target, rows.shard, groups, copies, by_class=problem.task.classes is not None)
    if groups is None and copies is None and problem.is_large:
        is_held = units.rough_fold(N_FOLDS, seed)
        return [(rows.where(~is_held, problem.n_threads), rows.where(is_held, problem.n_threads))]
    n_pilots = 4 if problem.n_rows < 2500 else 1 if problem.is_large else 2
    return hold_outs_of(rows, units.folds(N_FOLDS, seed)[:n_pilots]) if len(units) >= N_FOLDS else []


class Pilot:
    """A trial of `params`, in which only the rounds, the rate and `category_penalty` may still be "auto"."""

    def __init__(self, problem: BoostingProblem, params: TrainingParameters, hold_outs: list[HoldOut]) -> None:
        self.params, self._problem = params, problem
        self.pace = LARGE_TABLE_PACE if problem.is_large else USUAL_PACE
        self.rate = max(self.pace.rate, 0 if params.learning_rate == "auto" else params.learning_rate)
        self.category_penalty = params.category_penalty
        if self.category_penalty == "auto":
            self.category_penalty = full_category_penalty(problem)
        loss, classes = problem.loss, problem.task.classes
        # By the loss itself if possible, so that metrics which are only recorded do not shape the model.
        n_classes = None if classes is None else len(classes)
        metric = problem.metrics[0] if loss.is_custom else make_metric(params.loss, loss, n_classes, params)
        own_params = dataclasses.replace(params, learning_rate=self.rate, category_penalty=self.category_penalty)
        self._fits = HeldOutFits(problem, own_params, hold_outs, [metric])

    def run(self, n_rounds: int, deadline: float) -> float:
        """Go on to so many rounds, and return the lowest loss."""
        return self._fits.run(lambda _: n_rounds, deadline).lowest

    def finish(self, deadline: float) -> "Finding":
        """Go on until the loss has clearly turned, or as far as the real fit's rounds could reach."""
        pace, n_rounds = self.pace, MAX_ROUNDS if self.params.n_estimators == "auto" else self.params.n_estimators
        max_rounds = min(math.ceil(n_rounds * longest_rate(n_rounds) / self.rate), pace.max_rounds)
        curves = self._fits.run(
            lambda so_far: min(1.5 * (so_far.best_round(pace.tolerance) - 1) + pace.patience, max_rounds), deadline
        )
        best_round = curves.best_round(pace.tolerance)
        has_turned = best_round < 0.8 * len(curves.means)
        # More rows and shorter steps both go further before they overfit, and too far costs classes the most.
        stretch = 2.0 if self._problem.task.classes is None else 1.1
        total_shrinkage = self.rate * (best_round * stretch + 5) * (1.0 if has_turned else 1.5)
        if self._problem.is_large and not has_turned:
            total_shrinkage *= 1 + 3 * _recent_fall(curves)
        seconds_per_round = max(self._fits.seconds, 1e-9) / len(curves.means)
        return Finding(
            self.rate, self.category_penalty, curves.lowest, best_round, has_turned, total_shrinkage, seconds_per_round
        )


@dataclasses.dataclass(frozen=True)
class Finding:
    """What a finished pilot ran at and found. `total_shrinkage` is for the real fit."""

    rate: float
    category_penalty: float
    loss: float
    best_round: int
    has_turned: bool
    total_shrinkage: float
    seconds_per_round: float


def _recent_fall(curves: Curves) -> float:
    """The fraction of the loss that the later half of the rounds took off it, from 0 to 1."""
    halfway = min(curves.losses[: (len(curves.means) + 1) // 2])
    return min(1 - curves.lowest / halfway, 1) if 0 < halfway < math.inf else 0.0


def race_growths(
    problem: BoostingProblem,
    symmetric: TrainingParameters,
    best_first: TrainingParameters,
    hold_outs: list[HoldOut],
    deadline: float,
) -> Pilot:
    """Return the pilot of the better growth, which can go on from where it is.

    Symmetric trees overfit less, and so end lower unless they fall far behind. They get twice the rounds, which cost
    about as much, or four times where one of them stands for a tree of every class.
    """
    pilots = Pilot(problem, symmetric, hold_outs), Pilot(problem, best_first, hold_outs)
    to_beat = pilots[1].run(_RACED_ROUNDS, deadline)
    n_rounds = _RACED_ROUNDS * (4 if problem.loss.link.couples_outputs else 2)
    return pilots[0] if pilots[0].run(n_rounds, deadline) <= to_beat else pilots[1]
