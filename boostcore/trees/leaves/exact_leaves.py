"""Sets each leaf to the exact minimiser of its residuals' loss, for the losses that have no useful curvature."""

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.numerics.exact_sums import summarise
from boostcore.numerics.quantiles import select
from boostcore.trees.leaves.leaf_values import WEIGHT_ROUNDING, huber_sums, quantile_by_node, whole_weights

_MAX_HUBER_STEPS = 100


def minimise_by_node(
    node_of_row: np.ndarray,
    n_nodes: int,
    residuals: np.ndarray,
    weights: np.ndarray,
    level: float,
    delta: float = 0,
    n_threads: int = 1,
    comm: Communicator = LOCAL,
) -> np.ndarray:
    """Return each node's weighted `level` quantile of the residuals, or with a `delta` the minimiser of Huber's loss.

    Rows of weight 0 are left out, and a node without rows gets 0.
    """
    if not len(node_of_row) == len(residuals) == len(weights):
        raise ValueError("Nodes, residuals and weights must cover the same rows.")
    # A power of two, so that weights which were whole numbers keep their ties.
    scale = np.ldexp(0.5, np.frexp(summarise(weights, n_threads, comm=comm).fine_scale)[1])
    weights = whole_weights(weights, scale)
    if not comm.is_distributed:
        quantiles = quantile_by_node(node_of_row, n_nodes, residuals, weights, level, n_threads)
    else:
        quantiles = _distributed_quantiles(node_of_row, n_nodes, residuals, weights, level, comm)
    return _huber_minimisers(node_of_row, residuals, weights, quantiles, delta, comm) if delta else quantiles


def _distributed_quantiles(
    node_of_row: np.ndarray, n_nodes: int, residuals: np.ndarray, weights: np.ndarray, level: float, comm: Communicator
) -> np.ndarray:
    """What `quantile_by_node` gives, from sums alone."""
    wanted = level * comm.allreduce_sum(np.bincount(node_of_row, weights, n_nodes))
    lower = np.where(
        wanted > 0, select(residuals, weights, node_of_row, np.ceil(wanted * (1 - WEIGHT_ROUNDING)), comm), 0
    )
    is_above = residuals > lower[node_of_row]
    passed = comm.allreduce_sum(np.bincount(node_of_row, weights * ~is_above, n_nodes))
    upper, is_above = np.full(n_nodes, np.inf), is_above & (weights > 0)
    np.minimum.at(upper, node_of_row[is_above], residuals[is_above])
    upper = -comm.allreduce_max(-upper)
    is_tied = (passed <= np.floor(wanted * (1 + WEIGHT_ROUNDING))) & (upper < np.inf)
    return np.where(is_tied, lower + (upper - lower) / 2, lower) + 0.0


def _huber_minimisers(
    node_of_row: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    medians: np.ndarray,
    delta: float,
    comm: Communicator,
) -> np.ndarray:
    """Bracketed Newton steps on a piecewise linear slope, whose root is within delta of the median."""
    values, low, high = medians, medians - delta, medians + delta
    for _ in range(_MAX_HUBER_STEPS):
        slope, curvature, weight, count = comm.allreduce_sum(huber_sums(node_of_row, residuals, weights, values, delta))
        # Each row's part of the slope is rounded to a whole number.
        is_moving = np.abs(slope) > np.maximum(WEIGHT_ROUNDING * weight, count)
        low, high = np.where(slope > 0, low, values), np.where(slope > 0, values, high)
        with np.errstate(divide="ignore", invalid="ignore"):
            stepped = values - delta * (slope / curvature)
        stepped = np.where((low < stepped) & (stepped < high), stepped, low + (high - low) / 2)
        if not (is_moving & (stepped != values)).any():
            break
        values = np.where(is_moving, stepped, values)
    return values
