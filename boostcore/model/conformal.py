"""Split conformal prediction: how wrong the model was on rows that it never saw sets how wide its answers are."""

import math

import numpy as np

from boostcore.model.outputs import for_every_class
from boostcore.validators import fraction


def interval_scores(response: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How far each target lies outside its prediction, or outside its lowest and highest quantiles."""
    lower, upper = _outermost(response)
    return np.maximum(lower - targets, targets - upper)


def intervals(response: np.ndarray, margin: float) -> np.ndarray:
    lower, upper = _outermost(response)
    # Quantiles that cover too much get a negative margin, which must not take them past each other.
    middle = lower + (upper - lower) / 2
    return np.column_stack([np.minimum(lower - margin, middle), np.maximum(upper + margin, middle)])


def class_scores(response: np.ndarray) -> np.ndarray:
    """Minus each class's probability, shaped (rows, classes)."""
    return -for_every_class(response)


def covering_score(calibration: np.ndarray | None, coverage: float) -> float:
    """Return the score, among the sorted ones, that a new row stays within with probability `coverage`."""
    coverage = fraction(whole_allowed=False)("coverage", coverage)
    if calibration is None:
        raise ValueError("The model is not calibrated. Call conformalize(X, y) on rows that it was not trained on.")
    rank = max(math.ceil((len(calibration) + 1) * coverage - 1e-9), 1)
    if rank > len(calibration):
        needed = math.ceil(coverage / (1 - coverage) - 1e-9)
        raise ValueError(f"coverage={coverage} needs at least {needed} calibration rows, not {len(calibration)}.")
    return float(calibration[rank - 1])


def _outermost(response: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (response, response) if response.ndim == 1 else (response[:, 0], response[:, -1])
