"""Which kind of gradient boosting the parameters ask for."""

from boostcore.ensembles.backtracking import BacktrackingBoosting
from boostcore.ensembles.boosting import GradientBoosting, Problem
from boostcore.ensembles.line_search import LineSearchBoosting
from boostcore.ensembles.parameters import BoostingParameters
from boostcore.ensembles.shared_trees import SharedTreeBoosting
from boostcore.losses.custom import CustomLoss


def make_ensemble(problem: Problem, params: BoostingParameters) -> GradientBoosting:
    if params.leaf_update == "line_search":
        return LineSearchBoosting(problem, params)
    if isinstance(problem.loss, CustomLoss):
        return BacktrackingBoosting(problem, params)
    if params.growth == "symmetric" and problem.loss.link == "softmax":
        return SharedTreeBoosting(problem, params)
    return GradientBoosting(problem, params)
