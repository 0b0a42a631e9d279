"""Chooses the rounds, the learning rate and on a large table the growth, from fits that are scored on held-out rows.

The real fit reaches the total shrinkage that the pilots found, in many short steps or in as many as it was given. Under
`cv`, whole fits choose the rounds instead.
"""

import dataclasses
import math
import time

from boostcore.boosting.auto.challengers import challenge
from boostcore.boosting.auto.effort import EFFORTS
from boostcore.boosting.auto.held_out_fits import HeldOutFits, HoldOut
from boostcore.boosting.auto.pilots import Finding, Pilot, pilot_hold_outs, race_growths
from boostcore.boosting.auto.rules import (
    MAX_ROUNDS,
    PLAIN_RATE,
    PLAIN_ROUNDS,
    can_be_scored,
    full_category_penalty,
    guard_against_noise,
    has_large_trees,
    longest_rate,
    resolve_auto,
    rounds_per_seed,
)
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.model.provenance import PilotCurve
from boostcore.training.rounds import History

# Where a pilot's loss has all but stopped falling, it is noise that limits the fit.
_MAX_NOISY_FALL = 0.03
_LONGEST_RATE = 0.35


def settle_by_pilots(
    problem: BoostingProblem,
    params: TrainingParameters,
    given: TrainingParameters,
    hold_outs: list[HoldOut],
    deadline: float,
) -> tuple[TrainingParameters, PilotCurve | None]:
    """Settle what needs held-out rows, on any given ones. `params` is what `resolve_auto` made of `given`.

    Both the pilots and the real fit are to end by the deadline. The curve is the one that chose the rounds or rate.
    """
    needs_rounds, rival = "auto" in (params.n_estimators, params.learning_rate), _rival(problem, params, given)
    if not (needs_rounds or rival):
        return params, None
    if not (hold_outs := hold_outs or pilot_hold_outs(problem, params)):
        return _without_pilots(problem, params), None

    now = time.monotonic()
    pilots_deadline = now + (deadline - now) / 4
    if rival:
        pilot = race_growths(problem, params, guard_against_noise(rival, given, problem), hold_outs, pilots_deadline)
        params = rival if pilot.params.growth == rival.growth else params
    else:
        pilot = Pilot(problem, guard_against_noise(params, given, problem), hold_outs)
    if not needs_rounds:
        return params, None
    found, changes = challenge(pilot.finish(pilots_deadline), given, problem, hold_outs, pilots_deadline)
    params = dataclasses.replace(params, **changes)
    if params.category_penalty == "auto":
        params = dataclasses.replace(params, category_penalty=found.category_penalty)
    if found.spread_factor and params.spread_factor == params.n_estimators == "auto":
        params = dataclasses.replace(params, spread_factor=found.spread_factor)
    if found.fall < _MAX_NOISY_FALL:
        params = guard_against_noise(params, given, problem)
    # About half of a round goes to the split sample, of which the pilot's may have been thinner.
    slower = (1 + params.split_subsample / pilot.params.split_subsample) / 2
    found = dataclasses.replace(found, seconds_per_round=found.seconds_per_round * slower)
    curve = PilotCurve(tuple(map(float, found.losses)), found.rate, found.best_round)
    return _choose_rounds(problem, params, found, deadline), curve


def _rival(
    problem: BoostingProblem, params: TrainingParameters, given: TrainingParameters
) -> TrainingParameters | None:
    """Return the parameters of best-first trees, if those are worth a race against the symmetric ones of `params`."""
    is_open = given.growth == "auto" and params.growth == "symmetric" and given.split_noise in ("auto", 0)
    if not (is_open and can_be_scored(params, problem)):
        return None
    rival = resolve_auto(dataclasses.replace(given, growth="best_first"), problem)
    return rival if has_large_trees(rival, problem) else None


def _without_pilots(problem: BoostingProblem, params: TrainingParameters) -> TrainingParameters:
    """For a table with too few groups to hold any out."""
    plain = {
        "n_estimators": PLAIN_ROUNDS * params.n_seeds,
        "learning_rate": PLAIN_RATE,
        "category_penalty": full_category_penalty(problem),
    }
    return dataclasses.replace(params, **{name: plain[name] for name in plain if getattr(params, name) == "auto"})


def _choose_rounds(
    problem: BoostingProblem, params: TrainingParameters, found: Finding, deadline: float
) -> TrainingParameters:
    """Settle `n_estimators` and `learning_rate`, at most one of which is given, for a fit that ends by the deadline."""
    rate, total, n_seeds = params.learning_rate, found.total_shrinkage, params.n_seeds
    if params.n_estimators != "auto":
        n_rounds = rounds_per_seed(params)
        return dataclasses.replace(params, learning_rate=min(total / n_rounds, longest_rate(n_rounds)))
    if rate == found.rate and found.has_turned:
        return dataclasses.replace(params, n_estimators=n_seeds * found.best_round)
    if rate == "auto":
        # If time is short, longer steps cost less accuracy than stopping short of the total would.
        affordable_rounds = max((deadline - time.monotonic()) / found.seconds_per_round / n_seeds, 1)
        hurried_rate = problem.training.comm.broadcast(min(total / affordable_rounds, found.rate))
        effort = EFFORTS[params.effort]
        unhurried_rate = effort.rate_factor * min(n_seeds, effort.n_seeds) * _standard_rate(problem, params, total)
        rate = max(min(unhurried_rate, _LONGEST_RATE), hurried_rate)
    n_rounds = min(math.ceil(total / rate), MAX_ROUNDS)
    return dataclasses.replace(params, n_estimators=n_seeds * n_rounds, learning_rate=rate)


def _standard_rate(problem: BoostingProblem, params: TrainingParameters, total_shrinkage: float) -> float:
    """A hard table gets both more and longer steps. On a large one each step is less noisy, and may be longer."""
    if not has_large_trees(params, problem):
        # Where noise ends a fit early, many rows gain nothing from shorter steps than these.
        short_enough = min(problem.n_rows / 500_000, 0.08, total_shrinkage / 100)
        # The mean of two fits has less noise, so each of them may take longer steps.
        return max(math.sqrt(total_shrinkage) / (65 if params.growth == "mixed" else 110), short_enough)
    if params.growth != "best_first":
        return math.sqrt(total_shrinkage) / (100 if problem.loss.link.couples_outputs else 50)
    return min(max(total_shrinkage / 250, PLAIN_RATE), 0.3)


def cross_validated_rounds(
    problem: BoostingProblem, params: TrainingParameters, hold_outs: list[HoldOut], deadline: float
) -> tuple[int, History]:
    """Return the number of rounds, and each metric's mean over the folds after each.

    Under `early_stopping` that number is the best by the first metric, and otherwise it is `n_estimators`.
    """
    folds = HeldOutFits(problem, params, hold_outs, problem.metrics)
    n_earlier, started = problem.n_earlier_rounds, time.monotonic()
    max_rounds = params.n_estimators - n_earlier
    # The real fit needs about as long as one fold.
    own_deadline = started + (deadline - started) * len(hold_outs) / (len(hold_outs) + 1.5)
    patience = params.n_iter_no_change if params.early_stopping else max_rounds
    curves = folds.run(lambda so_far: min(so_far.best_round() + patience, max_rounds), own_deadline)
    history = {
        f"validation_{metric.name}": [math.nan] * n_earlier + [means[place] for means in curves.means]
        for place, metric in enumerate(problem.metrics)
    }
    return n_earlier + curves.best_round() if params.early_stopping else params.n_estimators, history
