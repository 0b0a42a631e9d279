"""Chooses the number of rounds and the learning rate, from fits that are scored on held-out rows.

How far a fit gets depends on its *total shrinkage*: the learning rate times the rounds. *Pilots* are quick fits at a
high rate, which find the total at which the held-out loss stops falling. The real fit then reaches that total on all
of the rows, in many short steps or in as many as it was given. Under `cv`, whole fits choose the rounds instead.
"""

import dataclasses
import functools
import math
import time
from collections.abc import Callable

import numpy as np

from boostcore.boosting.auto_parameters import MAX_ROUNDS, PLAIN_RATE, PLAIN_ROUNDS, full_category_penalty, longest_rate
from boostcore.boosting.booster import TreeBooster
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.targets import group_numbers, relative_weights
from boostcore.metrics.metrics import Metric, make_metric
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.threads import count_threads
from boostcore.training.folds import Fold, Units
from boostcore.training.rounds import History

N_FOLDS = 5
PILOT_RATE = 0.25
MAX_PILOT_ROUNDS = 150
ROUNDS_AT_ONCE = 10
_MANY_ROWS = 100_000
LIGHT_CATEGORY_PENALTY = 0.25
# With fewer categories, or more rows for each, the penalty makes too little difference to try two.
_MIN_PENALISED_CATEGORIES, _MAX_PENALISED_ROWS = 8, 200

# The rows to train on, and those to score.
HoldOut = tuple[Rows, Rows]


def hold_outs_of(rows: Rows, folds: list[Fold]) -> list[HoldOut]:
    return [(rows.take(rest), rows.take(held)) for rest, held in folds]


def pilot_hold_outs(problem: BoostingProblem, seed: int) -> list[HoldOut]:
    """Return more of them for fewer rows, and none where there are too few groups to divide."""
    rows = problem.training
    groups = None if problem.groups is None else group_numbers(problem.groups, "groups")
    copies = problem.copies() if groups is None else None
    units = Units(rows.target, rows.shard, groups, copies, by_class=problem.task.classes is not None)
    if groups is None and copies is None and problem.n_rows >= _MANY_ROWS:
        is_held = units.rough_fold(N_FOLDS, seed)
        return [(rows.where(~is_held, problem.n_threads), rows.where(is_held, problem.n_threads))]
    n_pilots = 4 if problem.n_rows < 2500 else 2 if problem.n_rows < _MANY_ROWS else 1
    return hold_outs_of(rows, units.folds(N_FOLDS, seed)[:n_pilots]) if len(units) >= N_FOLDS else []


def ask_pilots(
    problem: BoostingProblem, params: TrainingParameters, hold_outs: list[HoldOut], deadline: float
) -> TrainingParameters:
    """Settle `n_estimators` and `learning_rate`, at most one of which is given, and `category_penalty`.

    Both the pilots and the real fit are to end by the deadline.
    """
    given_rounds = None if params.n_estimators == "auto" else params.n_estimators
    given_rate = None if params.learning_rate == "auto" else params.learning_rate
    if not hold_outs:
        n_rounds, rate = given_rounds or PLAIN_ROUNDS, given_rate or PLAIN_RATE
        penalty = _penalties_to_try(problem, params)[0]
        return dataclasses.replace(params, n_estimators=n_rounds, learning_rate=rate, category_penalty=penalty)

    pilot_rate, started = max(PILOT_RATE, given_rate or 0), time.monotonic()
    pilot_params = dataclasses.replace(params, n_estimators=given_rounds or MAX_ROUNDS, learning_rate=pilot_rate)
    curves = _run_pilots(problem, pilot_params, hold_outs, deadline=started + (deadline - started) / 4)
    penalty = min(curves, key=lambda each: min(curves[each].losses))
    best_round = curves[penalty].best_round
    has_turned = best_round < 0.8 * len(curves[penalty].means)

    # More rows and shorter steps both go further before they overfit, and too far costs classes the most.
    stretch = 2.0 if problem.task.classes is None else 1.1
    total_shrinkage = pilot_rate * (best_round * stretch + 5) * (1.0 if has_turned else 1.5)
    if given_rounds is not None:
        n_rounds, rate = given_rounds, min(total_shrinkage / given_rounds, longest_rate(given_rounds))
    elif given_rate is not None and given_rate >= PILOT_RATE and has_turned:
        n_rounds, rate = best_round, given_rate
    else:
        # If time is short, longer steps cost less accuracy than stopping short of the total would.
        seconds_per_round = max(time.monotonic() - started, 1e-9) / sum(len(each.means) for each in curves.values())
        affordable_rounds = max((deadline - time.monotonic()) / seconds_per_round, 1)
        hurried_rate = min(total_shrinkage / affordable_rounds, PILOT_RATE)
        rate = given_rate or max(math.sqrt(total_shrinkage) / 110, problem.training.comm.broadcast(hurried_rate))
        n_rounds = min(math.ceil(total_shrinkage / rate), MAX_ROUNDS)
    return dataclasses.replace(params, n_estimators=n_rounds, learning_rate=rate, category_penalty=penalty)


def _run_pilots(
    problem: BoostingProblem, params: TrainingParameters, hold_outs: list[HoldOut], deadline: float
) -> dict[float, "Curves"]:
    """Return the held-out losses under each `category_penalty` that is worth trying."""
    loss, classes = problem.loss, problem.task.classes
    # By the loss itself if possible, so that metrics which are only recorded do not shape the model.
    n_classes = None if classes is None else len(classes)
    metric = problem.metrics[0] if loss.is_custom else make_metric(params.loss, loss, n_classes, params)
    # No need to look further than the real fit's rounds can reach.
    reach = params.n_estimators * longest_rate(params.n_estimators)
    max_rounds = min(math.ceil(reach / params.learning_rate), MAX_PILOT_ROUNDS)
    curves = {}
    for penalty in _penalties_to_try(problem, params):
        own_params = dataclasses.replace(params, category_penalty=penalty)
        curves[penalty] = _HeldOutFits(problem, own_params, hold_outs, [metric]).run(
            lambda best: min(1.5 * (best - 1) + ROUNDS_AT_ONCE, max_rounds), deadline
        )
    return curves


def _penalties_to_try(problem: BoostingProblem, params: TrainingParameters) -> list[float]:
    """The full penalty takes all that is left of the target for noise. In a panel, much of that is still signal."""
    if params.category_penalty != "auto":
        return [params.category_penalty]
    full, n_categories = full_category_penalty(problem), problem.most_categories
    matters = n_categories > _MIN_PENALISED_CATEGORIES and problem.n_rows < _MAX_PENALISED_ROWS * n_categories
    return [full, full * LIGHT_CATEGORY_PENALTY] if matters else [full]


def cross_validated_rounds(
    problem: BoostingProblem, params: TrainingParameters, hold_outs: list[HoldOut], deadline: float
) -> tuple[int, History]:
    """Return the number of rounds, and each metric's mean over the folds after each.

    Under `early_stopping` that number is the best by the first metric, and otherwise it is `n_estimators`.
    """
    folds = _HeldOutFits(problem, params, hold_outs, problem.metrics)
    n_earlier, started = problem.n_earlier_rounds, time.monotonic()
    max_rounds = params.n_estimators - n_earlier
    # The real fit needs about as long as one fold.
    own_deadline = started + (deadline - started) * len(hold_outs) / (len(hold_outs) + 1.5)
    patience = params.n_iter_no_change if params.early_stopping else max_rounds
    curves = folds.run(lambda best: min(best + patience, max_rounds), own_deadline)
    history = {
        f"validation_{metric.name}": [math.nan] * n_earlier + [means[place] for means in curves.means]
        for place, metric in enumerate(problem.metrics)
    }
    return n_earlier + curves.best_round if params.early_stopping else params.n_estimators, history


@dataclasses.dataclass(frozen=True)
class Curves:
    """By round and metric, the mean over the hold-outs. The first metric, times `sign`, is the loss."""

    means: list[list[float]]
    sign: int

    @property
    def losses(self) -> list[float]:
        return [math.inf if math.isnan(first) else self.sign * first for first, *_ in self.means]

    @property
    def best_round(self) -> int:
        """Counted from 1. It is 0 before any round."""
        return int(np.argmin(self.losses)) + 1 if self.means else 0


class _HeldOutFits:
    """A fit on each hold-out, all in step."""

    def __init__(
        self, problem: BoostingProblem, params: TrainingParameters, hold_outs: list[HoldOut], metrics: list[Metric]
    ) -> None:
        rows, n_threads = problem.training, count_threads(params.n_jobs)
        # From the start of all the rows, since a fold may lack a class or hold only zeros.
        weights = relative_weights(rows.weights, rows.comm)
        start = problem.loss.starting_scores(params.init, rows.target, weights, rows.offsets, rows.comm)
        self._comm = rows.comm
        # A user's function may not be safe to call from two threads.
        has_functions = any(map(callable, [params.loss, *params.metrics]))
        self._n_concurrent = 1 if has_functions else min(rows.comm.max_concurrent_tasks(n_threads), len(hold_outs))
        params = dataclasses.replace(params, init=start, n_jobs=n_threads // self._n_concurrent)
        self._fits = [
            TreeBooster(dataclasses.replace(problem, training=rest, validation=held, metrics=[]), params)
            for rest, held in hold_outs
        ]
        self._metrics, self._n_earlier = metrics, problem.n_earlier_rounds

    def run(self, wanted_rounds: Callable[[int], float], deadline: float) -> Curves:
        """Go on until there are as many rounds as are wanted, given the best one so far, or until the deadline."""
        curves = Curves([], -1 if self._metrics[0].higher_is_better else 1)
        while (n_done := len(curves.means)) < (n_wanted := math.ceil(wanted_rounds(curves.best_round))):
            numbers = range(n_done, min(n_wanted, n_done + ROUNDS_AT_ONCE))
            advance = functools.partial(self._advance, numbers=numbers, deadline=deadline)
            for by_fit in zip(*parallel_map(advance, self._fits, self._n_concurrent), strict=False):
                curves.means.append([sum(values) / len(values) for values in zip(*by_fit, strict=True)])
            if len(curves.means) < numbers.stop:  # the deadline has passed
                break
        return curves

    def _advance(self, fit: TreeBooster, numbers: range, deadline: float) -> list[list[float]]:
        assert fit.validation is not None
        by_round = []
        for number in numbers:
            if number and self._comm.broadcast(time.monotonic() > deadline):
                break
            fit.add_round(self._n_earlier + number)
            by_round.append([metric.of(fit.validation) for metric in self._metrics])
        return by_round
