import numpy as np

from boostcore.data.binning import Binner
from boostcore.data.cells import Cells
from boostcore.model.routing import Router

class BlockPredictor:
    def __init__(self, binner: Binner, router: Router, values: np.ndarray) -> None: ...
    def add_scores(self, cells: Cells, trees: range, scores: np.ndarray, n_threads: int) -> None: ...
