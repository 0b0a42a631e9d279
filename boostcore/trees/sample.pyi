import numpy as np

from boostcore.trees.bins import Bins
from boostcore.trees.gradients import Gradients

class Sample:
    n_rows: int
    packed: bool
    gradient_scale: float
    hessian_scale: float
    def __init__(self, bins: Bins) -> None: ...
    def draw(self, source: Gradients, rate: float, key: int, n_threads: int) -> None: ...
    def copy_drawn(self, bins: np.ndarray, words: np.ndarray) -> None: ...
    def take_first(self, words: np.ndarray, drawn_from: Sample) -> None: ...
