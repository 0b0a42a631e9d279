import numpy as np

from boostcore.runtime.stages import Stage
from boostcore.trees.growers import LeafPenalties
from boostcore.trees.leaves.row_leaves import RowLeaves

class LeafSums(Stage):
    def __init__(self, leaves: RowLeaves) -> None: ...

class VectorSteps:
    def __init__(
        self,
        tree: LeafSums,
        gradients: np.ndarray,
        hessians: np.ndarray,
        scales: np.ndarray,
        penalties: LeafPenalties,
        learning_rate: float,
        max_step: float,
    ) -> None: ...
    def find(self) -> np.ndarray: ...

def sum_upwards(nodes: np.ndarray, sums: np.ndarray) -> None: ...
def average_upwards(nodes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None: ...
def newton_steps(sums: np.ndarray, penalties: LeafPenalties, learning_rate: float, max_step: float) -> np.ndarray: ...
