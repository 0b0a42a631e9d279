from typing import final

import numpy as np

from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.model.trees import Trees

@final
class TreeShap:
    means: np.ndarray
    def __init__(self, trees: Trees, fractions: np.ndarray) -> None: ...
    def add_values(self, cells: NumericReader, result: np.ndarray, n_threads: int) -> None: ...
