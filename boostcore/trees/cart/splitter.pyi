from typing import Any

import numpy as np

from boostcore.trees.cart.ranks import RankedColumns
from boostcore.trees.core.best_first import Splitter

class WeightedSplitter(Splitter):
    summaries: np.ndarray
    def __init__(
        self, ranks: RankedColumns, targets: np.ndarray, n_classes: int, settings: Any, max_leaves: int, n_threads: int
    ) -> None: ...
    def start_tree(self, weights: np.ndarray, feature_key: int) -> int: ...
    def take_values(self, n_nodes: int) -> np.ndarray: ...
