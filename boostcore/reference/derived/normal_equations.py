"""Ridge regression by its normal equations. A row is sparse: it maps some of the columns to its loadings in them."""

import math

Matrix = list[list[float]]


def sum_equations(
    rows: list[dict[int, float]], residuals: list[float], weights: list[float], n_columns: int
) -> tuple[Matrix, list[float]]:
    """Return the Gram matrix and the right-hand side. The residuals are already weighted, as gradients are."""
    gram, side = [[0.0] * n_columns for _ in range(n_columns)], [0.0] * n_columns
    for row, residual, weight in zip(rows, residuals, weights, strict=True):
        for column, loading in row.items():
            side[column] += loading * residual
            for other, other_loading in row.items():
                gram[column][other] += loading * weight * other_loading
    return gram, side


def solve_ridge(gram: Matrix, side: list[float], ridge: float) -> list[float]:
    """Write the penalised matrix as RᵀR with R upper triangular, and solve by Rᵀ and then by R."""
    size = len(side)
    root = [[0.0] * size for _ in range(size)]
    for line in range(size):
        for column in range(line, size):
            rest = gram[line][column] - sum(root[above][line] * root[above][column] for above in range(line))
            root[line][column] = math.sqrt(max(rest + ridge, ridge)) if column == line else rest / root[line][line]
    halfway = [0.0] * size
    for line in range(size):
        known = sum(root[above][line] * halfway[above] for above in range(line))
        halfway[line] = (side[line] - known) / root[line][line]
    solution = [0.0] * size
    for line in reversed(range(size)):
        known = sum(root[line][column] * solution[column] for column in range(line + 1, size))
        solution[line] = (halfway[line] - known) / root[line][line]
    return solution
