import numpy as np

from boostcore.data.cells import Cells
from boostcore.model.trees import Trees

class TreeShap:
    means: np.ndarray
    def __init__(self, trees: Trees, shares: np.ndarray) -> None: ...
    def add_values(self, cells: Cells, result: np.ndarray, n_threads: int) -> None: ...
