"""Textbook gradient boosting: fit trees to the negative gradient by least squares, then step along them."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from boostcore.ensembles.boosting import GradientBoosting
from boostcore.runtime.hashing import Purpose, stream_key, uniforms
from boostcore.runtime.sums import summarise
from boostcore.trees.learner import TreeSettings

_RELATIVE_PRECISION = 1e-12
# Where the trees separate the classes the loss has no minimum. This far along, it is zero to rounding.
_LONGEST_LOGIT_STEP = 36.0


class LineSearchBoosting(GradientBoosting):
    def add_round(self, number: int) -> dict[str, float]:
        rows = self._training
        self._set_derivatives(rows.scores)
        self._hessians[:] = 1.0 if rows.weights is None else rows.weights
        direction = np.zeros_like(rows.scores)
        trees = self._fit_trees(number, direction)
        step_size = self._best_step(direction, number)
        factor = self._params.learning_rate * step_size
        rows.scores += direction * factor
        self._keep([dataclasses.replace(tree, values=tree.values * factor) for tree in trees])
        return self._metrics() | {"step_size": step_size}

    def _best_step(self, direction: np.ndarray, round_number: int) -> float:
        if not (largest := np.abs(direction).max()):
            return 0.0
        bag_key = stream_key(self._params.random_state, Purpose.SUBSAMPLE, round_number)
        seen_direction = direction / largest * (uniforms(bag_key, direction.shape[1]) < self._params.subsample)

        def slope_at(step: float) -> float:
            self._set_derivatives(self._training.scores + step * direction)
            return summarise((self._gradients * seen_direction).ravel(), self._n_threads).total

        bounded = math.isfinite(self._problem.loss.max_step)
        return minimise_along(slope_at, _LONGEST_LOGIT_STEP / largest if bounded else 1e150)

    def _tree_settings(self) -> TreeSettings:
        return dataclasses.replace(super()._tree_settings(), learning_rate=1.0, max_step=math.inf)


def minimise_along(slope_at: Callable[[float], float], longest: float) -> float:
    """Return where the slope of a convex function crosses zero, between 0 and `longest`."""
    low, low_slope = 0.0, slope_at(0.0)
    if low_slope >= 0:
        return 0.0
    flat = -low_slope * _RELATIVE_PRECISION
    high = min(1.0, longest)
    while (high_slope := slope_at(high)) < -flat:
        if high == longest:
            return longest
        low, low_slope, high = high, high_slope, min(4 * high, longest)

    # False position, where the slope at an end that stays is halved so that both ends close in (the Illinois rule).
    step, slope = high, high_slope
    while abs(slope) > flat and high - low > _RELATIVE_PRECISION * high:
        was_high = slope > 0
        step = low + (high - low) * min(max(low_slope / (low_slope - high_slope), 1e-3), 1 - 1e-3)
        if (slope := slope_at(step)) > 0:
            high, high_slope, low_slope = step, slope, low_slope / (2 if was_high else 1)
        else:
            low, low_slope, high_slope = step, slope, high_slope / (1 if was_high else 2)
    return step
