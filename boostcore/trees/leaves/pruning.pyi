import numpy as np

from boostcore.trees.growers import LeafPenalties

def without_undersized(
    nodes: np.ndarray, sums: np.ndarray, penalties: LeafPenalties
) -> tuple[np.ndarray, np.ndarray] | None: ...
