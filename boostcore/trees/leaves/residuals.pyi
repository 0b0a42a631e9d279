import numpy as np

from boostcore.trees.leaves.row_leaves import RowLeaves

class Residuals:
    leaves: RowLeaves
    def __init__(
        self,
        leaves: RowLeaves,
        targets: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray,
        subsample: float = 1.0,
        bag_key: int = 0,
        numbers: np.ndarray | None = None,
    ) -> None: ...
    def as_arrays(self) -> tuple[np.ndarray, np.ndarray]: ...
    def huber_sums(self, values: np.ndarray, delta: float) -> np.ndarray: ...
