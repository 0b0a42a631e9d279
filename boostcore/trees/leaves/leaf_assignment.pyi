import numpy as np

from boostcore.model.predict.routing import BinColumns
from boostcore.runtime.stages import Stage
from boostcore.trees.histogram.gradients import Gradients
from boostcore.trees.histogram.partition import Partition
from boostcore.trees.leaves.leaf_sums import LeafSums
from boostcore.trees.leaves.row_leaves import RowLeaves

class LeafAssignment(Stage):
    leaves: RowLeaves
    sums: LeafSums
    def __init__(self, bins: BinColumns, n_threads: int) -> None: ...
    def add_tree(self, nodes: np.ndarray, values: np.ndarray, scores: np.ndarray) -> None: ...
    def assign_and_sum(
        self,
        nodes: np.ndarray,
        source: Gradients,
        partition: Partition | None = None,
        differs: np.ndarray | None = None,
    ) -> np.ndarray: ...
    def assign_pruned_and_sum(self, nodes: np.ndarray, old_nodes: np.ndarray) -> np.ndarray: ...
