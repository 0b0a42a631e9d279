"""Pilots: quick fits at a high learning rate, whose held-out loss shows what the real fit needs.

How far a fit gets depends on its *total shrinkage*: the learning rate times the rounds. Pilots find the total at which
the held-out loss stops falling. On a large table they also race the two growths.
"""

import dataclasses
import math

from boostcore.boosting.auto.effort import EFFORTS, Pace
from boostcore.boosting.auto.held_out_fits import Curves, HeldOutFits, HoldOut, hold_outs_of
from boostcore.boosting.auto.rules import (
    MANY_ROWS,
    MAX_ROUNDS,
    PLAIN_RATE,
    PLAIN_ROUNDS,
    full_category_penalty,
    has_large_trees,
    longest_rate,
    rounds_per_seed,
)
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.collective.distinct import number_by_first_rows
from boostcore.losses.loss import Loss
from boostcore.metrics.metrics import NEEDED_SPREAD_FACTOR, criterion_of
from boostcore.training.folds import Units, splits_of

N_FOLDS = 5
_RACED_ROUNDS, _MAX_HEAD_START = 10, 10
_DISTRIBUTION_RATE = 0.5
# Best-first trees may trail by this fraction of the loss, since a pilot's high rate harms them the more.
_RACE_TOLERANCE = 0.002
# Where the signal is weak, a fraction of the loss could be all of it. So no tolerance exceeds this part of the gain.
_MOST_OF_THE_GAIN = 0.05
# Large trees on a large table are dear, and their held-out loss is steady enough to be read from fewer rounds.
# Symmetric ones gain less a round, for longer.
_PACE_OF_LARGE_TREES = {"best_first": Pace(0.35, 56, 4, 0.002), "symmetric": Pace(0.35, 80, 8, 0.0005)}


def pilot_hold_outs(problem: BoostingProblem, params: TrainingParameters) -> list[HoldOut]:
    """Return more of them for fewer rows, and none where there are too few groups to divide."""
    rows, seed = problem.training, params.random_state
    if (groups := problem.groups_or_periods()) is not None:
        groups = number_by_first_rows(groups, rows.shard)
    copies = problem.copies() if groups is None else None
    divided, by_class = problem.task.to_divide(rows)
    units = Units(divided.target, rows.shard, groups, copies, by_class)
    if groups is None and copies is None and problem.n_rows >= MANY_ROWS:
        is_held = units.rough_fold(N_FOLDS, seed)
        return [problem.holding_out(rows.where(~is_held, problem.n_threads), rows.where(is_held, problem.n_threads))]
    n_pilots = max((n for n_rows, n in EFFORTS[params.effort].n_pilots.items() if problem.n_rows < n_rows), default=1)
    folds = units.folds(N_FOLDS, seed)[:n_pilots] if len(units) >= N_FOLDS else []
    return hold_outs_of(problem, splits_of(folds, rows.shard))


class Pilot:
    """A trial of `params`, in which only the rounds, the rate and `category_penalty` may still be "auto".

    It has only the first of the seeds, which stands for each of them.
    """

    def __init__(self, problem: BoostingProblem, params: TrainingParameters, hold_outs: list[HoldOut]) -> None:
        self.params, self._problem = params, problem
        self._is_large = has_large_trees(params, problem)
        self.pace = _pace(params, self._is_large, problem.loss)
        self.rate = max(self.pace.rate, 0 if params.learning_rate == "auto" else params.learning_rate)
        self.category_penalty = params.category_penalty
        if self.category_penalty == "auto":
            self.category_penalty = full_category_penalty(problem)
        # By the loss itself if possible, so that metrics which are only recorded do not shape the model.
        metric = problem.metrics[0] if problem.loss.is_custom else criterion_of(problem.loss, params)
        own_params = dataclasses.replace(
            params, n_seeds=1, learning_rate=self.rate, category_penalty=self.category_penalty
        )
        metrics = [metric, NEEDED_SPREAD_FACTOR] if problem.loss.link.gives_distribution else [metric]
        self._fits = HeldOutFits(problem, own_params, hold_outs, metrics)
        self._first_loss = self._fits.present_loss() if self.pace.tolerance else math.inf

    def run(self, n_rounds: int, deadline: float) -> Curves:
        """Go on to so many rounds, or until the deadline."""
        return self._fits.run(lambda _: n_rounds, deadline)

    def slack(self, curves: Curves, tolerance: float) -> float:
        """Return how far above the lowest loss another still counts as level with it."""
        if not math.isfinite(lowest := curves.lowest):
            return 0.0
        return max(min(tolerance * abs(lowest), _MOST_OF_THE_GAIN * (self._first_loss - lowest)), 0.0)

    def finish(self, deadline: float) -> "Finding":
        """Go on until the loss has clearly turned, or as far as the real fit's rounds could reach."""
        pace, n_rounds = self.pace, MAX_ROUNDS if self.params.n_estimators == "auto" else rounds_per_seed(self.params)
        max_rounds = min(math.ceil(n_rounds * longest_rate(n_rounds) / self.rate), pace.max_rounds)

        def best_of(curves: Curves) -> int:
            return curves.best_round(self.slack(curves, pace.tolerance))

        curves = self._fits.run(lambda so_far: min(1.5 * (best_of(so_far) - 1) + pace.patience, max_rounds), deadline)
        best_round = best_of(curves)
        has_turned = best_round < 0.8 * len(curves.means)
        fall = _recent_fall(curves)
        total_shrinkage = self.rate * self._reach(best_round, has_turned, fall)
        if not has_turned and len(curves.means) < max_rounds:  # the deadline cut it off, before it could show much
            total_shrinkage = max(total_shrinkage, PLAIN_ROUNDS * PLAIN_RATE)
        seconds_per_round = max(self._fits.seconds, 1e-9) / len(curves.means)
        return Finding(
            self.params,
            self.rate,
            self.category_penalty,
            curves.losses,
            self._fits.lowest_by_fit,
            best_round,
            has_turned,
            fall,
            total_shrinkage,
            seconds_per_round,
            curves.means[best_round - 1][-1] if self._problem.loss.link.gives_distribution else None,
        )

    def _reach(self, best_round: int, has_turned: bool, fall: float) -> float:
        """Return how many of the pilot's rounds the real fit is to equal."""
        if self._problem.loss.link.gives_distribution:  # whose spread factor is known for this round
            return best_round
        # More rows and shorter steps both go further before they overfit, and too far costs probabilities the most.
        usual = best_round * (1.1 if self._problem.loss.punishes_confidence else 2.0) + 5
        if self._is_large:  # such a pilot is short, and may end far from the turn
            return usual * min(1 + 8 * fall, 3.0)
        if self.params.growth == "mixed":
            # The mean hides that its members overfit, so its loss is level for long, and its best round comes late.
            return best_round * min(1.1 + 60 * fall, 4.0) + 5
        return usual if has_turned else 1.5 * usual


@dataclasses.dataclass(frozen=True)
class Finding:
    """What a finished pilot ran at and found.

    `losses` has the held-out loss after each round, and `fall` is the fraction of it that the later half took off.
    `total_shrinkage` is that of each seed of the real fit, and so is the `spread_factor` of a distribution.
    """

    params: TrainingParameters
    rate: float
    category_penalty: float
    losses: list[float]
    loss_by_hold_out: list[float]
    best_round: int
    has_turned: bool
    fall: float
    total_shrinkage: float
    seconds_per_round: float
    spread_factor: float | None

    @property
    def loss(self) -> float:
        return min(self.losses)


def _pace(params: TrainingParameters, is_large: bool, loss: Loss) -> Pace:
    growth = "symmetric" if params.growth == "mixed" else params.growth
    pace = _PACE_OF_LARGE_TREES[growth] if is_large else EFFORTS[params.effort].pace
    if loss.link.gives_distribution and not is_large:
        # Its spread is held back, and its factor makes up for a closer fit, so longer steps show as much.
        fewer = pace.rate / _DISTRIBUTION_RATE
        pace = Pace(_DISTRIBUTION_RATE, math.ceil(fewer * pace.max_rounds), math.ceil(fewer * pace.patience))
    if params.growth == "mixed":  # whose members have every other round
        return dataclasses.replace(pace, max_rounds=2 * pace.max_rounds, patience=2 * pace.patience)
    return pace


def _recent_fall(curves: Curves) -> float:
    halfway = min(curves.losses[: (len(curves.means) + 1) // 2])
    return (halfway - curves.lowest) / abs(halfway) if 0 < abs(halfway) < math.inf else 0.0


def race_growths(
    problem: BoostingProblem,
    symmetric: TrainingParameters,
    best_first: TrainingParameters,
    hold_outs: list[HoldOut],
    deadline: float,
) -> Pilot:
    """Return the pilot of the better growth, which can go on from where it is.

    Symmetric trees overfit less, and so end lower unless they fall far behind. So best-first trees win only if at some
    round they are level with symmetric ones that have had twice the rounds, or with many classes as many trees.
    """
    steady, quick = Pilot(problem, symmetric, hold_outs), Pilot(problem, best_first, hold_outs)
    head_start = min(max(problem.loss.n_outputs, 2), _MAX_HEAD_START) if problem.loss.link.couples_outputs else 2
    for n_rounds in range(1, _RACED_ROUNDS + 1):
        to_match = steady.run(head_start * n_rounds, deadline)
        if len(to_match.means) < head_start * n_rounds:  # the deadline has passed
            break
        if quick.run(n_rounds, deadline).lowest <= to_match.lowest + steady.slack(to_match, _RACE_TOLERANCE):
            return quick
    return steady
