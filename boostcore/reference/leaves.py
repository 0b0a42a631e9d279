"""Leaf values that a Newton step cannot give: exact minimisers of the residuals, and values within monotone bounds."""

import math

ROUNDING = 1e-12

Residuals = list[tuple[float, float]]  # each value with its weight


def minimise_by_node(
    node_of_row: list[int], n_nodes: int, residuals: list[float], weights: list[float], level: float, delta: float = 0
) -> list[float]:
    """Return each node's `level` quantile, or with a `delta` its Huber minimiser. A node without weight gets 0."""
    by_node: list[Residuals] = [[] for _ in range(n_nodes)]
    for node, residual, weight in zip(node_of_row, residuals, weights, strict=True):
        if weight > 0:
            by_node[node].append((residual, weight))
    values = [0.0] * n_nodes
    for node, rows in enumerate(by_node):
        if rows:
            values[node] = huber_minimiser(rows, delta) if delta else quantile(rows, level)
    return values


def quantile(rows: Residuals, level: float) -> float:
    """Where a whole interval minimises the pinball loss, return its middle."""
    rows = sorted(rows)
    wanted, so_far = level * sum(weight for _, weight in rows), 0.0
    for place, (value, weight) in enumerate(rows[:-1]):
        so_far += weight
        if abs(so_far - wanted) <= ROUNDING * wanted:
            return (value + rows[place + 1][0]) / 2
        if so_far > wanted:
            return value
    return rows[-1][0]


def huber_minimiser(rows: Residuals, delta: float) -> float:
    """Bisect for the root of the slope. It is within delta of the median, which wins if the slope is flat there."""
    median, flat = quantile(rows, 0.5), ROUNDING * delta * sum(weight for _, weight in rows)
    low, high = median - delta, median + delta
    for _ in range(100):
        middle, slope = (low + high) / 2, 0.0
        for value, weight in rows:
            slope += weight * min(max(middle - value, -delta), delta)
        if abs(slope) <= flat:
            break
        low, high = (low, middle) if slope > 0 else (middle, high)
    return middle


def bound_monotonically(
    columns: list[int], lefts: list[int], values: list[float], directions: list[int]
) -> list[float]:
    """Return the values clipped so that the two sides of a constrained split meet at most at their midpoint.

    A leaf's column is −1, and a split's right child follows its left.
    """
    bounded = list(values)

    def descend(node: int, low: float, high: float) -> None:
        bounded[node] = min(max(values[node], low), high)
        if columns[node] < 0:
            return
        left, direction = lefts[node], directions[columns[node]]
        middle = min(max((values[left] + values[left + 1]) / 2, low), high)
        lower, upper = (left + 1, left) if direction < 0 else (left, left + 1)
        descend(lower, low, middle if direction else high)
        descend(upper, middle if direction else low, high)

    descend(0, -math.inf, math.inf)
    return bounded
