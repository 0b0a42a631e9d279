"""Chooses the number of rounds and the learning rate, from fits that are scored on held-out rows.

What a table needs is a distance: the learning rate times the rounds. Pilots find it in a few long steps. The real fit
then covers it on all of the rows, in as many steps as it was given, or else in many short ones. Under `cv` the rounds
are chosen by whole fits at the real rate instead.
"""

import dataclasses
import functools
import math
import time
from collections.abc import Callable

import numpy as np

from boostcore.boosting.auto_parameters import MAX_ROUNDS, PLAIN_RATE, PLAIN_ROUNDS, full_category_penalty, longest_rate
from boostcore.boosting.booster import GradientBoosting, Problem
from boostcore.boosting.variants import make_ensemble
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.targets import relative_weights
from boostcore.metrics.metrics import Metric
from boostcore.numerics.random import Purpose, stream_key
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.threads import count_threads
from boostcore.training.folds import Fold, make_folds
from boostcore.training.parameters import TrainingParameters, starting_scores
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


def pilot_hold_outs(problem: Problem, groups: np.ndarray | None, seed: int) -> list[HoldOut]:
    """Return more of them for fewer rows, and none where there are too few groups to divide."""
    rows = problem.training
    copies = problem.copies() if groups is None else None
    units = copies if groups is None else groups
    if units is None and problem.n_rows >= _MANY_ROWS:
        # With so many rows, chance spreads the classes evenly enough, and no process needs all of their labels.
        is_held = rows.shard.uniforms(stream_key(seed, Purpose.CROSS_VALIDATION, 0)) < 1 / N_FOLDS
        return [(rows.where(~is_held), rows.where(is_held))]
    if units is not None and len(np.unique(units)) < N_FOLDS:
        return []
    target, by_class = rows.shard.allgather(rows.target), bool(problem.n_classes)
    folds = make_folds(N_FOLDS, target, groups, seed, by_class=by_class, copies=copies)
    return hold_outs_of(rows, folds[: 4 if problem.n_rows < 2500 else 2 if problem.n_rows < _MANY_ROWS else 1])


def ask_pilots(
    problem: Problem, params: TrainingParameters, metric: Metric, hold_outs: list[HoldOut], deadline: float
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
    # No need to look further than the given rounds can reach.
    reach = (given_rounds or MAX_ROUNDS) * longest_rate(given_rounds or MAX_ROUNDS)
    most_rounds = min(math.ceil(reach / pilot_rate), MAX_PILOT_ROUNDS)
    curves = {}
    for penalty in _penalties_to_try(problem, params):
        own_params = dataclasses.replace(params, learning_rate=pilot_rate, category_penalty=penalty)
        curves[penalty] = _Pilots(problem, own_params, hold_outs, [metric]).run(
            lambda best: min(1.5 * (best - 1) + ROUNDS_AT_ONCE, most_rounds), started + (deadline - started) / 4
        )
    penalty = min(curves, key=lambda each: curves[each].best_loss)
    curve = curves[penalty]
    has_turned = curve.best_round < 0.8 * curve.n_rounds

    # More rows and shorter steps both go further before they overfit, and too far costs classes the most.
    distance = pilot_rate * (curve.best_round * (1.1 if problem.n_classes else 2.0) + 5) * (1.0 if has_turned else 1.5)
    if given_rounds is not None:
        n_rounds, rate = given_rounds, min(distance / given_rounds, longest_rate(given_rounds))
    elif given_rate is not None and given_rate >= PILOT_RATE and has_turned:
        n_rounds, rate = curve.best_round, given_rate
    else:
        # Longer steps cost less accuracy than stopping short of the distance would.
        seconds_per_round = max(time.monotonic() - started, 1e-9) / sum(each.n_rounds for each in curves.values())
        hurried_rate = min(distance / max((deadline - time.monotonic()) / seconds_per_round, 1), PILOT_RATE)
        rate = given_rate or max(math.sqrt(distance) / 110, problem.training.comm.broadcast(hurried_rate))
        n_rounds = min(math.ceil(distance / rate), MAX_ROUNDS)
    return dataclasses.replace(params, n_estimators=n_rounds, learning_rate=rate, category_penalty=penalty)


def _penalties_to_try(problem: Problem, params: TrainingParameters) -> list[float]:
    """The full penalty takes all that is left of the target for noise. In a panel, much of that is still signal."""
    if params.category_penalty != "auto":
        return [params.category_penalty]
    full, n_categories = full_category_penalty(problem), problem.most_categories
    matters = n_categories > _MIN_PENALISED_CATEGORIES and problem.n_rows < _MAX_PENALISED_ROWS * n_categories
    return [full, full * LIGHT_CATEGORY_PENALTY] if matters else [full]


def cross_validated_rounds(
    problem: Problem, params: TrainingParameters, hold_outs: list[HoldOut], deadline: float
) -> tuple[int, History]:
    """Return the number of rounds, and each metric's mean over the folds after each.

    Under `early_stopping` that number is the best by the first metric, and otherwise it is `n_estimators`.
    """
    folds = _Pilots(problem, params, hold_outs, problem.metrics)
    n_earlier, started = 0 if problem.earlier is None else problem.earlier.n_rounds, time.monotonic()
    most_rounds = params.n_estimators - n_earlier
    # The real fit needs about as long as one fold.
    own_deadline = started + (deadline - started) * len(hold_outs) / (len(hold_outs) + 1.5)
    patience = params.n_iter_no_change if params.early_stopping else most_rounds
    curves = folds.run(lambda best: min(best + patience, most_rounds), own_deadline)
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
    def n_rounds(self) -> int:
        return len(self.means)

    @property
    def best_round(self) -> int:
        """Counted from 1. It is 0 before any round."""
        return self._losses().index(self.best_loss) + 1 if self.means else 0

    @property
    def best_loss(self) -> float:
        return min(self._losses())

    def _losses(self) -> list[float]:
        return [math.inf if math.isnan(first) else self.sign * first for first, *_ in self.means]


class _Pilots:
    """A fit on each hold-out, all in step."""

    def __init__(
        self, problem: Problem, params: TrainingParameters, hold_outs: list[HoldOut], metrics: list[Metric]
    ) -> None:
        rows, n_threads = problem.training, count_threads(params.n_jobs)
        # From the start of all the rows, since a fold may lack a class or hold only zeros.
        start = starting_scores(
            params.init, problem.loss, rows.target, relative_weights(rows.weights, rows.comm), rows.offsets, rows.comm
        )
        self._comm = rows.comm
        # A user's function may not be safe to call from two threads.
        has_functions = any(map(callable, [params.loss, *params.metrics]))
        self._n_side_by_side = 1 if has_functions else min(rows.comm.max_concurrent_tasks(n_threads), len(hold_outs))
        params = dataclasses.replace(params, init=start, n_jobs=n_threads // self._n_side_by_side)
        self._fits = [
            make_ensemble(dataclasses.replace(problem, training=rest, validation=held, metrics=[]), params)
            for rest, held in hold_outs
        ]
        self._metrics, self._n_earlier = metrics, 0 if problem.earlier is None else problem.earlier.n_rounds

    def run(self, wanted_rounds: Callable[[int], float], deadline: float) -> Curves:
        """Go on until there are as many rounds as are wanted, given the best one so far, or until the deadline."""
        curves = Curves([], -1 if self._metrics[0].higher_is_better else 1)
        while (n_more := min(math.ceil(wanted_rounds(curves.best_round)) - curves.n_rounds, ROUNDS_AT_ONCE)) > 0:
            numbers = range(curves.n_rounds, curves.n_rounds + n_more)
            advance = functools.partial(self._advance, numbers=numbers, deadline=deadline)
            for by_fit in zip(*parallel_map(advance, self._fits, self._n_side_by_side), strict=False):
                curves.means.append([sum(values) / len(values) for values in zip(*by_fit, strict=True)])
            if curves.n_rounds < numbers.stop:
                break
        return curves

    def _advance(self, fit: GradientBoosting, numbers: range, deadline: float) -> list[list[float]]:
        assert fit.validation is not None
        by_round = []
        for number in numbers:
            if number and self._comm.broadcast(time.monotonic() > deadline):
                break
            fit.add_round(self._n_earlier + number)
            by_round.append([metric.of(fit.validation) for metric in self._metrics])
        return by_round
