"""L-BFGS (Liu and Nocedal, 1989): steps on all the rows, along the gradient as corrected for the cost's curvature.

The curvature is never formed. It is inferred from how the gradient changed over the last few moves.
"""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from boostcore.linear.problem import DescentProblem

_REMEMBERED_MOVES = 10
# A step must bring this fraction of the fall that its slope promises. This is Armijo's condition.
_SUFFICIENT_FALL = 1e-4


class Point(NamedTuple):
    """`gradient` is that of the `total`."""

    coefficients: np.ndarray
    cost: float
    total: float
    gradient: np.ndarray


class Secant(NamedTuple):
    """A move of the coefficients, the change of the gradient over it, and their dot product."""

    move: np.ndarray
    change: np.ndarray
    curvature: float


def quasi_newton_steps(problem: DescentProblem, start: np.ndarray, pull: float) -> Iterator[Point]:
    """Yield the start and the point after each step, until rounding would hide any further fall.

    The steps lower a *total*: the cost, plus `pull` times half the squared distance from `start`. The loss must be
    smooth, and there must be no L1 penalty.
    """

    def assess(at: np.ndarray) -> Point:
        loss, gradient = problem.objective.loss_and_gradient(at)
        cost, away = loss + problem.objective.penalty(at), at - start
        return Point(at, cost, cost + pull / 2 * _dot(away, away), gradient + problem.l2 * at + pull * away)

    secants = collections.deque[Secant](maxlen=_REMEMBERED_MOVES)
    # The columns are standardised, but the penalty may be in units that differ widely between them.
    scales = 1 / (problem.curvature + problem.l2)
    current = assess(start)
    while True:
        yield current
        move = -_divided_by_curvature(current.gradient, secants, scales)
        while True:
            promised = -_dot(current.gradient, move)
            if not math.ulp(current.total) < promised < math.inf:
                return
            moved = assess(current.coefficients + move)
            if moved.total < current.total - _SUFFICIENT_FALL * promised:
                break
            move /= 2
        change = moved.gradient - current.gradient
        # Along a straight piece of a loss the gradient does not change, which tells nothing.
        if (curvature := _dot(move, change)) > math.ulp(promised):
            secants.append(Secant(move, change, curvature))
        current = moved


def _divided_by_curvature(gradient: np.ndarray, secants: Sequence[Secant], scales: np.ndarray) -> np.ndarray:
    """The two-loop recursion. In the directions that no secant covers, the inverse curvature goes with `scales`."""
    result, parts = gradient.copy(), []
    for secant in reversed(secants):
        parts.append(_dot(secant.move, result) / secant.curvature)
        result -= parts[-1] * secant.change
    result *= scales
    if secants:
        result *= secants[-1].curvature / _dot(secants[-1].change, secants[-1].change * scales)
    for secant, part in zip(secants, reversed(parts), strict=True):
        result += (part - _dot(secant.change, result) / secant.curvature) * secant.move
    return result


def _dot(one: np.ndarray, other: np.ndarray) -> float:
    """Without BLAS, whose sums depend on the processor and the threads."""
    return float((one * other).sum())
