"""A tree as the learner hands it over: still in terms of bins."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class BinnedTree:
    """Arrays with one entry a node. `nodes` is of `BINNED_NODE`, and `weights` are sums of hessians or of weights.

    `thresholds` is a number where an exact split has its own, in place of its bin's upper edge.
    """

    nodes: np.ndarray
    gains: np.ndarray
    values: np.ndarray
    n_rows: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray | None = None

    def with_values(self, values: np.ndarray) -> "BinnedTree":
        return BinnedTree(self.nodes, self.gains, values, self.n_rows, self.weights, self.thresholds)


def size_limits(possible_leaves: int, max_leaves: int | None, max_depth: int | None) -> tuple[int, int]:
    """Return the most leaves and levels that a tree can reach."""
    leaves = max(min(possible_leaves, max_leaves or possible_leaves, 2 ** min(max_depth or 30, 30)), 1)
    return leaves, min(max_depth or leaves, leaves)
