"""Chooses the number of rounds and the learning rate, from fits that are scored on held-out rows.

The real fit reaches the total shrinkage that the pilots found, in many short steps or in as many as it was given. Under
`cv`, whole fits choose the rounds instead.
"""

import dataclasses
import math
import time

from boostcore.boosting.auto_parameters import (
    MAX_ROUNDS,
    PLAIN_RATE,
    PLAIN_ROUNDS,
    full_category_penalty,
    longest_rate,
)
from boostcore.boosting.held_out_fits import HeldOutFits, HoldOut
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.pilots import Finding, Pilot
from boostcore.boosting.problem import BoostingProblem
from boostcore.training.rounds import History

LIGHT_CATEGORY_PENALTY = 0.25
# With fewer categories, or more rows for each, the penalty makes too little difference to try two.
_MIN_PENALISED_CATEGORIES, _MAX_PENALISED_ROWS = 8, 200


def without_pilots(problem: BoostingProblem, params: TrainingParameters) -> TrainingParameters:
    """Settle what the pilots would have, where there are too few groups to hold any out."""
    plain = {
        "n_estimators": PLAIN_ROUNDS,
        "learning_rate": PLAIN_RATE,
        "category_penalty": full_category_penalty(problem),
    }
    return dataclasses.replace(params, **{name: plain[name] for name in plain if getattr(params, name) == "auto"})


def ask_pilots(problem: BoostingProblem, pilot: Pilot, hold_outs: list[HoldOut], deadline: float) -> Finding:
    """Finish the pilot, and where it is worth it try one with a light `category_penalty` too.

    The full penalty takes all that is left of the target for noise. In a panel, much of that is still signal.
    """
    findings, n_categories = [pilot.finish(deadline)], problem.most_categories
    matters = n_categories > _MIN_PENALISED_CATEGORIES and problem.n_rows < _MAX_PENALISED_ROWS * n_categories
    if pilot.params.category_penalty == "auto" and matters and not problem.is_large:
        lighter = dataclasses.replace(pilot.params, category_penalty=pilot.category_penalty * LIGHT_CATEGORY_PENALTY)
        findings.append(Pilot(problem, lighter, hold_outs).finish(deadline))
    return min(findings, key=lambda finding: finding.loss)


def choose_rounds(
    problem: BoostingProblem, params: TrainingParameters, found: Finding, deadline: float
) -> TrainingParameters:
    """Settle `n_estimators` and `learning_rate`, at most one of which is given, for a fit that ends by the deadline."""
    n_rounds, rate, total = params.n_estimators, params.learning_rate, found.total_shrinkage
    if n_rounds != "auto":
        rate = min(total / n_rounds, longest_rate(n_rounds))
    elif rate == found.rate and found.has_turned:
        n_rounds = found.best_round
    else:
        if rate == "auto":
            # If time is short, longer steps cost less accuracy than stopping short of the total would.
            affordable_rounds = max((deadline - time.monotonic()) / found.seconds_per_round, 1)
            hurried_rate = problem.training.comm.broadcast(min(total / affordable_rounds, found.rate))
            rate = max(_unhurried_rate(problem, params, total), hurried_rate)
        n_rounds = min(math.ceil(total / rate), MAX_ROUNDS)
    return dataclasses.replace(params, n_estimators=n_rounds, learning_rate=rate, category_penalty=found.category_penalty)


def _unhurried_rate(problem: BoostingProblem, params: TrainingParameters, total_shrinkage: float) -> float:
    """A hard table gets both more and longer steps. On a large one each step is less noisy, and may be longer."""
    if not problem.is_large:
        return math.sqrt(total_shrinkage) / 110
    if params.growth == "symmetric":
        return math.sqrt(total_shrinkage) / (100 if problem.loss.link.couples_outputs else 50)
    return max(math.sqrt(total_shrinkage) / 35, PLAIN_RATE)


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
