"""Settles `spread_factor` where the pilots did not choose the rounds, and so have not found it.

A fit is closer to its own rows than to new ones, so the spread that it learns from them is too narrow. A pilot
goes as far as the real fit will, and its held-out rows show by how much.
"""

import dataclasses
import math
import time

from boostcore.boosting.auto.held_out_fits import HeldOutFits, HoldOut
from boostcore.boosting.auto.pilots import Pilot, pilot_hold_outs
from boostcore.boosting.auto.rules import rounds_per_seed
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.metrics.metrics import NEEDED_SPREAD_FACTOR

_PILOT_RATE = 0.25
# Early stopping goes past the point at which the spread is right, for as long as the location gains more.
_OVERRUN = 1.5


def settle_spread_factor(
    problem: BoostingProblem, params: TrainingParameters, hold_outs: list[HoldOut], deadline: float
) -> TrainingParameters:
    """Every other parameter must be settled. The pilot starts afresh, since an earlier model has seen its rows."""
    if not (problem.loss.link.gives_distribution and params.spread_factor == "auto"):
        return params
    if not (hold_outs := hold_outs or pilot_hold_outs(problem, params)):
        return dataclasses.replace(params, spread_factor=1.0)
    problem, *hold_outs = (dataclasses.replace(each, earlier=None) for each in (problem, *hold_outs))
    now, total_shrinkage = time.monotonic(), rounds_per_seed(params) * params.learning_rate
    deadline = now + (deadline - now) / 3
    if params.early_stopping:  # the rounds are then only the most
        best = Pilot(problem, params, hold_outs).finish(deadline).total_shrinkage
        total_shrinkage = min(total_shrinkage, _OVERRUN * best)
    n_rounds = math.ceil(total_shrinkage / max(_PILOT_RATE, params.learning_rate))
    quick = dataclasses.replace(params, n_seeds=1, learning_rate=total_shrinkage / n_rounds)
    fits = HeldOutFits(problem, quick, hold_outs, [NEEDED_SPREAD_FACTOR])
    curves = fits.run(lambda _: n_rounds, deadline)
    return dataclasses.replace(params, spread_factor=curves.means[-1][0])
