import numpy as np

from boostcore.data.binning.binner import Binner
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.model.predict.routing import Router

class BlockPredictor:
    def __init__(self, binner: Binner, router: Router, values: np.ndarray) -> None: ...
    def add_scores(self, cells: NumericReader, trees: range, scores: np.ndarray, n_threads: int) -> None: ...
