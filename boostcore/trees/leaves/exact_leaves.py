"""Sets each leaf to the exact minimiser of its residuals' loss, for the losses that have no useful curvature."""

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.numerics.exact_sums import summarise
from boostcore.numerics.quantiles import select
from boostcore.trees.leaves.leaf_quantiles import WEIGHT_ROUNDING, leaf_quantiles
from boostcore.trees.leaves.residuals import Residuals
from boostcore.trees.leaves.row_leaves import RowLeaves

_MAX_HUBER_STEPS = 100
# All the whole weights together take this many bits.
_WEIGHT_BITS = 50


def whole_weights(weights: np.ndarray | None, n_rows: int, comm: Communicator = LOCAL) -> np.ndarray:
    """Return the weights scaled to whole numbers, which add exactly in any order. Only 0 becomes 0."""
    if weights is None:
        return np.broadcast_to(np.int64(2**_WEIGHT_BITS >> int(comm.allreduce_sum(n_rows)).bit_length()), n_rows)
    # A power of two, so that weights which were whole numbers keep their ties.
    scale = np.ldexp(0.5, np.frexp(summarise(weights, comm=comm).fine_scale)[1])
    return np.maximum(np.rint(weights * scale), weights > 0).astype(np.int64)


def minimise_leaves(residuals: Residuals, level: float, delta: float = 0, comm: Communicator = LOCAL) -> np.ndarray:
    """Return each node's weighted `level` quantile of the residuals, or with a `delta` the minimiser of Huber's loss.

    Rows of weight 0 are left out, and a node without rows gets 0.
    """
    values = _distributed_quantiles(residuals, level, comm) if comm.is_distributed else leaf_quantiles(residuals, level)
    return residuals.leaves.by_node(_huber_minimisers(residuals, values, delta, comm) if delta else values)


def minimise_by_node(
    node_of_row: np.ndarray,
    n_nodes: int,
    residuals: np.ndarray,
    weights: np.ndarray,
    level: float,
    delta: float = 0,
    n_threads: int = 1,
) -> np.ndarray:
    """The same on plain arrays."""
    leaves, zeros = RowLeaves.of_nodes(node_of_row, n_nodes, n_threads), np.zeros(len(residuals))
    return minimise_leaves(Residuals(leaves, residuals, zeros, whole_weights(weights, len(weights))), level, delta)


def _distributed_quantiles(rows: Residuals, level: float, comm: Communicator) -> np.ndarray:
    """What `leaf_quantiles` gives, from sums alone."""
    leaf_of_row, n_leaves = rows.leaves.as_array().astype(np.intp), rows.leaves.n_leaves
    residuals, weights = rows.as_arrays()
    wanted = level * comm.allreduce_sum(np.bincount(leaf_of_row, weights, n_leaves))
    lower = np.where(
        wanted > 0, select(residuals, weights, leaf_of_row, np.ceil(wanted * (1 - WEIGHT_ROUNDING)), comm), 0
    )
    is_above = residuals > lower[leaf_of_row]
    passed = comm.allreduce_sum(np.bincount(leaf_of_row, weights * ~is_above, n_leaves))
    upper, is_above = np.full(n_leaves, np.inf), is_above & (weights > 0)
    np.minimum.at(upper, leaf_of_row[is_above], residuals[is_above])
    upper = -comm.allreduce_max(-upper)
    is_tied = (passed <= np.floor(wanted * (1 + WEIGHT_ROUNDING))) & (upper < np.inf)
    return np.where(is_tied, lower + (upper - lower) / 2, lower) + 0.0


def _huber_minimisers(residuals: Residuals, medians: np.ndarray, delta: float, comm: Communicator) -> np.ndarray:
    """Bracketed Newton steps on a piecewise linear slope, whose root is within delta of the median."""
    values, low, high = medians, medians - delta, medians + delta
    for _ in range(_MAX_HUBER_STEPS):
        slope, curvature, weight, count = comm.allreduce_sum(residuals.huber_sums(values, delta))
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
