"""Gradient descent and component-wise boosting.

A row maps each column that it stores to its standardised value. Coefficients are listed by output, then by column.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from boostcore.reference import losses
from boostcore.reference.randomness import uniform

Row = dict[int, float]
Matrix = list[list[float]]


@dataclass
class Problem:
    """The mean weighted loss, plus l1·|c| + l2·c²/2 for each coefficient. `l1` and `l2` go by column."""

    rows: list[Row]
    targets: list[float]
    weights: list[float]
    l1: list[float]
    l2: list[float]
    loss: str = "squared_error"
    options: losses.Options = losses.DEFAULTS
    offsets: Matrix | None = None

    def scores(self, number: int, coefficients: Matrix) -> list[float]:
        row = self.rows[number]
        return [dot(row, own) + (self.offsets[k][number] if self.offsets else 0) for k, own in enumerate(coefficients)]

    def slopes(self, number: int, scores: list[float]) -> list[float]:
        return [slope for slope, _ in losses.derivatives(self.loss, self.targets[number], scores, self.options)]


class Guard(NamedTuple):
    """Shortens a stochastic step that would overshoot its own rows."""

    curvature: float
    max_step: float
    shared_norm: float


def dot(row: Row, coefficients: list[float]) -> float:
    total = 0.0
    for column, cell in row.items():
        total += cell * coefficients[column]
    return total


def add_multiple(row: Row, factor: float, sums: list[float]) -> None:
    for column, cell in row.items():
        sums[column] += factor * cell


def product(rows: list[Row], coefficients: Matrix) -> Matrix:
    return [[dot(row, own) for row in rows] for own in coefficients]


def transposed_product(rows: list[Row], vectors: Matrix, n_columns: int) -> Matrix:
    sums = [[0.0] * n_columns for _ in vectors]
    for vector, own in zip(vectors, sums, strict=True):
        for row, factor in zip(rows, vector, strict=True):
            add_multiple(row, factor, own)
    return sums


def weighted_gram(rows: list[Row], columns: list[int], weights: list[float], n_columns: int) -> Matrix:
    """The rows `columns` of ZᵀWZ."""
    vectors = [[row.get(column, 0.0) * w for row, w in zip(rows, weights, strict=True)] for column in columns]
    return transposed_product(rows, vectors, n_columns)


def column_moments(rows: list[Row], weights: list[float], n_columns: int) -> Matrix:
    """Each column's weighted sum, sum of squares, and sum of the weights of its stored cells."""
    sums, squares, filled = ([0.0] * n_columns for _ in range(3))
    for row, weight in zip(rows, weights, strict=True):
        for column, cell in row.items():
            sums[column] += weight * cell
            squares[column] += weight * cell * cell
            filled[column] += weight
    return [sums, squares, filled]


def row_order(key: int, n_rows: int, replace: bool) -> list[int]:
    """A permutation of the rows, or as many draws with replacement."""
    if replace:
        return [int(uniform(key, place) * n_rows) for place in range(n_rows)]
    order = list(range(n_rows))
    for place in range(n_rows):
        other = int(uniform(key, place) * (place + 1))
        order[place], order[other] = order[other], order[place]
    return order


def batch_step(problem: Problem, coefficients: Matrix, size: float) -> tuple[float, Matrix, Matrix]:
    """The mean loss and its gradient, without the penalty, and the coefficients after a proximal step."""
    mean, gradient = 0.0, [[0.0] * len(own) for own in coefficients]
    for number, row in enumerate(problem.rows):
        scores, fraction = problem.scores(number, coefficients), problem.weights[number] / len(problem.rows)
        mean += fraction * losses.value(problem.loss, problem.targets[number], scores, problem.options)
        for slope, sums in zip(problem.slopes(number, scores), gradient, strict=True):
            add_multiple(row, fraction * slope, sums)
    moved = [list(own) for own in coefficients]
    for own, slopes in zip(moved, gradient, strict=True):
        for column, slope in enumerate(slopes):
            free = own[column] - size * slope
            shrunk = max(abs(free) - size * problem.l1[column], 0.0) / (1 + size * problem.l2[column])
            own[column] = math.copysign(shrunk, free)
    return mean, gradient, moved


class LazyPenalty:
    """What coefficients owe for the steps since their column was last touched."""

    def __init__(self, problem: Problem, n_outputs: int) -> None:
        self.l1, self.l2, self.travelled = problem.l1, problem.l2, 0.0
        self.settled_at = [0.0] * len(self.l1)
        self.l1_paid = [[0.0] * len(self.l1) for _ in range(n_outputs)]

    def settle(self, coefficients: Matrix, column: int) -> None:
        owed = self.l1[column] * self.travelled
        for own, paid in zip(coefficients, self.l1_paid, strict=True):
            decayed = own[column] / (1 + self.l2[column] * (self.travelled - self.settled_at[column]))
            if decayed > 0:
                own[column] = max(decayed - (owed + paid[column]), 0.0)
            else:
                own[column] = min(decayed + (owed - paid[column]), 0.0)
            paid[column] += own[column] - decayed
        self.settled_at[column] = self.travelled


def row_moves(
    problem: Problem, coefficients: Matrix, number: int, size: float, batch_size: int, guard: Guard | None
) -> list[float]:
    """The multiple of one row of a batch that each output's coefficients are to take."""
    slopes = problem.slopes(number, problem.scores(number, coefficients))
    size *= problem.weights[number] / batch_size
    if guard:
        reach = sum(cell * cell for cell in problem.rows[number].values()) + (batch_size - 1) * guard.shared_norm
        bend = max(guard.curvature, *(abs(slope) / guard.max_step for slope in slopes))
        if size * bend * reach > 1:
            size = 1 / (bend * reach)
    return [-size * slope for slope in slopes]


def sgd_pass(
    problem: Problem,
    start: Matrix,
    order: list[int],
    step_sizes: list[float],
    batch_size: int = 1,
    averaging: bool = False,
    guard: Guard | None = None,
) -> tuple[Matrix, Matrix | None]:
    """The last coefficients and, if averaging, the mean of those after each step and the payments that follow it."""
    coefficients, mean = [list(own) for own in start], [[0.0] * len(own) for own in start]
    penalty, penalised = LazyPenalty(problem, len(start)), any(problem.l1) or any(problem.l2)
    batches = [order[first : first + batch_size] for first in range(0, len(order), batch_size)]
    for step, (batch, size) in enumerate(zip(batches, step_sizes, strict=True), start=1):
        moves = [row_moves(problem, coefficients, number, size, len(batch), guard) for number in batch]
        for number, factors in zip(batch, moves, strict=True):
            for factor, own in zip(factors, coefficients, strict=True):
                add_multiple(problem.rows[number], factor, own)
        penalty.travelled += size
        if penalised:
            # The columns that the next batch reads pay now, and after the last batch all of them do.
            is_last = step == len(batches)
            due = range(len(problem.l1)) if is_last else {j for number in batches[step] for j in problem.rows[number]}
            for column in due:
                penalty.settle(coefficients, column)
        if averaging:
            for own, sums in zip(coefficients, mean, strict=True):
                for column, coefficient in enumerate(own):
                    sums[column] += coefficient / len(batches)
    return coefficients, mean if averaging else None


def componentwise_step(problem: Problem, scores: Matrix, squares: list[float], rate: float) -> tuple[int, list[float]]:
    """Move `scores`, listed by row, along the best column, and return it with each output's step.

    `squares` has each column's Σwx². The last column is the ones, which is called −1 and wins a tie.
    """
    correlations = [[0.0] * len(squares) for _ in scores[0]]
    for number, row in enumerate(problem.rows):
        for slope, sums in zip(problem.slopes(number, scores[number]), correlations, strict=True):
            add_multiple(row, -slope * problem.weights[number], sums)
    usable = [column for column in range(-1, len(squares) - 1) if squares[column] > 0]
    best = max(usable, key=lambda column: sum(sums[column] ** 2 for sums in correlations) / squares[column])
    steps = [rate * sums[best] / squares[best] for sums in correlations]
    for row, own in zip(problem.rows, scores, strict=True):
        for k, step in enumerate(steps):
            own[k] += step * row.get(best % len(squares), 0.0)
    return best, steps


def fit_componentwise(
    X: Matrix,
    y: list[float],
    weights: list[float],
    n_steps: int = 100,
    rate: float = 0.1,
    loss: str = "squared_error",
    options: losses.Options = losses.DEFAULTS,
) -> tuple[list[int], Matrix, list[float]]:
    """Each step's feature, and each output's coefficients and intercept in the units of X."""
    means = [math.fsum(column) / len(X) for column in zip(*X, strict=True)]
    rows = [dict(enumerate([*(cell - mean for cell, mean in zip(row, means, strict=True)), 1.0])) for row in X]
    problem = Problem(rows, y, weights, [], [], loss, options)
    start, squares = losses.best_constant(loss, y, weights, options), column_moments(rows, weights, len(means) + 1)[1]
    scores, coefficients = [list(start) for _ in X], [[0.0] * len(means) + [constant] for constant in start]
    selected = []
    for _ in range(n_steps):
        column, steps = componentwise_step(problem, scores, squares, rate)
        selected.append(column)
        for own, step in zip(coefficients, steps, strict=True):
            own[column] += step
    intercepts = [own[-1] - dot(dict(enumerate(means)), own) for own in coefficients]
    return selected, [own[:-1] for own in coefficients], intercepts
