"""Chooses the number of rounds and the learning rate, from short fits in long steps.

What a table needs is a distance: the learning rate times the rounds. Pilots find it on held-out rows. The real fit
then covers it on all of the rows, in many shorter steps.
"""

import dataclasses
import math
import time

import numpy as np

from boostcore.data.targets import relative_weights
from boostcore.ensembles.boosting import GradientBoosting, Problem
from boostcore.ensembles.defaults import MOST_ROUNDS, PLAIN_RATE, PLAIN_ROUNDS
from boostcore.ensembles.folds import make_folds
from boostcore.ensembles.parameters import TrainingParameters, starting_scores
from boostcore.ensembles.variants import make_ensemble
from boostcore.losses.metrics import Metric
from boostcore.runtime import team
from boostcore.runtime.hashing import Purpose, stream_key
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.threads import count_threads

N_FOLDS = 5
PILOT_RATE = 0.25
MOST_PILOT_ROUNDS = 150
ROUNDS_AT_ONCE = 10
_MANY_ROWS = 100_000


def choose_rounds(
    problem: Problem, params: TrainingParameters, metric: Metric, groups: np.ndarray | None, deadline: float
) -> tuple[int, float]:
    """Return `n_estimators` and `learning_rate`. Both the pilots and the real fit are to end by the deadline."""
    given_rate = None if params.learning_rate == "auto" else params.learning_rate
    if groups is not None and len(np.unique(groups)) < N_FOLDS:
        return PLAIN_ROUNDS, given_rate or PLAIN_RATE
    pilot_rate = max(PILOT_RATE, given_rate or 0)
    pilots = _make_pilots(problem, dataclasses.replace(params, learning_rate=pilot_rate), groups)
    # A user's function may not be safe to call from two threads.
    n_threads = 1 if callable(params.loss) else team.side_by_side(count_threads(params.n_jobs))
    started = time.monotonic()
    losses = _fly(pilots, metric, n_threads, started + (deadline - started) / 4)
    best_round = int(np.argmin(losses)) + 1
    if given_rate is not None and given_rate >= PILOT_RATE and best_round < 0.8 * len(losses):
        return best_round, given_rate

    # More rows and shorter steps both go further before they overfit, and too far costs classes the most.
    distance = pilot_rate * (best_round * (1.1 if problem.n_classes else 2.0) + 5)
    distance *= 1.5 if best_round >= 0.8 * len(losses) else 1.0
    # Longer steps cost less accuracy than stopping short of the distance would.
    affordable_rounds = len(losses) * (deadline - time.monotonic()) / max(time.monotonic() - started, 1e-9)
    hurried_rate = min(distance / max(affordable_rounds, 1), PILOT_RATE)
    rate = given_rate or max(math.sqrt(distance) / 110, team.announce(hurried_rate))
    return min(math.ceil(distance / rate), MOST_ROUNDS), rate


def _make_pilots(problem: Problem, params: TrainingParameters, groups: np.ndarray | None) -> list[GradientBoosting]:
    rows = problem.training
    n_pilots = 4 if problem.n_rows < 2500 else 2 if problem.n_rows < _MANY_ROWS else 1
    if groups is None and problem.n_rows >= _MANY_ROWS:
        # With so many rows, chance spreads the classes evenly enough, and no process needs all of their labels.
        is_held = rows.share.uniforms(stream_key(params.random_state, Purpose.CROSS_VALIDATION, 0)) < 1 / N_FOLDS
        splits = [(rows.where(~is_held), rows.where(is_held))]
    else:
        target = rows.share.whole(rows.target)
        folds = make_folds(N_FOLDS, target, groups, params.random_state, by_class=bool(problem.n_classes))
        splits = [(rows.take(rest), rows.take(held)) for rest, held in folds[:n_pilots]]
    # From the start of all the rows, since a fold may lack a class or hold only zeros.
    start = starting_scores(params.init, problem.loss, rows.target, relative_weights(rows.weights), rows.offsets)
    params = dataclasses.replace(params, init=start, n_jobs=max(count_threads(params.n_jobs) // n_pilots, 1))
    return [
        make_ensemble(dataclasses.replace(problem, training=rest, validation=held, metrics=[]), params)
        for rest, held in splits
    ]


def _fly(pilots: list[GradientBoosting], metric: Metric, n_threads: int, deadline: float) -> np.ndarray:
    """Return the held-out loss after each round, summed over the pilots, until it has clearly turned."""
    sign, losses = -1 if metric.higher_is_better else 1, np.empty(0)

    def next_losses(pilot: GradientBoosting) -> list[float]:
        assert pilot.validation is not None
        found = []
        for number in range(len(losses), len(losses) + ROUNDS_AT_ONCE):
            if number and team.announce(time.monotonic() > deadline):
                break
            pilot.add_round(number)
            found.append(sign * metric.of(pilot.validation))
        return found

    while not len(losses) or len(losses) < min(1.5 * np.argmin(losses) + ROUNDS_AT_ONCE, MOST_PILOT_ROUNDS):
        by_round = list(zip(*parallel_map(next_losses, pilots, min(n_threads, len(pilots))), strict=False))
        losses = np.append(losses, [math.inf if math.isnan(total) else total for total in map(sum, by_round)])
        if len(by_round) < ROUNDS_AT_ONCE:
            break
    return losses
