"""Which kind of gradient boosting the parameters ask for."""

from boostcore.boosting.backtracking import BacktrackingBoosting
from boostcore.boosting.booster import GradientBoosting, Problem
from boostcore.boosting.line_search import LineSearchBoosting
from boostcore.boosting.vector_trees import VectorLeafBoosting
from boostcore.losses.custom import CustomLoss
from boostcore.training.parameters import BoostingParameters


def make_ensemble(problem: Problem, params: BoostingParameters) -> GradientBoosting:
    if params.leaf_update == "line_search":
        return LineSearchBoosting(problem, params)
    if isinstance(problem.loss, CustomLoss):
        return BacktrackingBoosting(problem, params)
    if params.growth == "symmetric" and problem.loss.link == "softmax":
        return VectorLeafBoosting(problem, params)
    return GradientBoosting(problem, params)
