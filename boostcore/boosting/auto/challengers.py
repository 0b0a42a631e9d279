"""*Challengers* are settings other than the rules' own. Each gets a pilot, and wins if that ends clearly lower."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from boostcore.boosting.auto.effort import EFFORTS
from boostcore.boosting.auto.held_out_fits import HoldOut
from boostcore.boosting.auto.pilots import Finding, Pilot
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem

LIGHT_CATEGORY_PENALTY = 0.25
# With fewer categories, or more rows for each, the penalty makes too little difference to try two.
_MIN_PENALISED_CATEGORIES, _MAX_PENALISED_ROWS = 8, 200


class Challenger(NamedTuple):
    """`changes` takes the best pilot so far, the given parameters and the problem, and may find nothing to change.

    `margin` is the fraction of the loss by which it must win.
    """

    changes: Callable[[Finding, TrainingParameters, BoostingProblem], dict[str, Any]]
    margin: float


def _light_penalty(best: Finding, given: TrainingParameters, problem: BoostingProblem) -> dict[str, Any]:
    """The full penalty takes all that is left of the target for noise. In a panel, much of that is still signal."""
    n_categories = problem.most_categories
    matters = n_categories > _MIN_PENALISED_CATEGORIES and problem.n_rows < _MAX_PENALISED_ROWS * n_categories
    is_open = best.params.category_penalty == "auto"
    return {"category_penalty": best.category_penalty * LIGHT_CATEGORY_PENALTY} if is_open and matters else {}


def _deeper(best: Finding, given: TrainingParameters, problem: BoostingProblem) -> dict[str, Any]:
    is_open = given.max_leaf_nodes == given.n_estimators == "auto" and given.max_depth is None
    if not (is_open and best.params.growth == "symmetric"):
        return {}
    n_leaves = min(4 * best.params.max_leaf_nodes, 2 ** EFFORTS[given.effort].max_depth)
    return {"max_leaf_nodes": n_leaves} if n_leaves > best.params.max_leaf_nodes else {}


def _mixed(best: Finding, given: TrainingParameters, problem: BoostingProblem) -> dict[str, Any]:
    is_open = given.growth == given.n_estimators == "auto" and not problem.loss.link.couples_outputs
    return {"growth": "mixed"} if is_open and best.params.growth == "symmetric" else {}


# A pilot's long steps are noisy, which flatters a mean of two fits.
CHALLENGERS = {
    "light_penalty": Challenger(_light_penalty, 0),
    "deeper": Challenger(_deeper, 0.01),
    "mixed": Challenger(_mixed, 0.003),
}


def challenge(
    best: Finding, given: TrainingParameters, problem: BoostingProblem, hold_outs: list[HoldOut], deadline: float
) -> tuple[Finding, dict[str, Any]]:
    """Let each challenger try in turn. Return the last winner's finding, and all that the winners changed."""
    won: dict[str, Any] = {}
    for name in EFFORTS[given.effort].challengers:
        if changes := CHALLENGERS[name].changes(best, given, problem):
            found = Pilot(problem, dataclasses.replace(best.params, **changes), hold_outs).finish(deadline)
            if found.loss < best.loss - CHALLENGERS[name].margin * abs(best.loss):
                best, won = found, won | changes
    return best, won
