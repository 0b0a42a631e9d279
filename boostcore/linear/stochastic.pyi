from typing import final

import numpy as np

from boostcore.linear.objective import Objective

def row_order(key: int, n_rows: int, replace: bool) -> np.ndarray: ...

@final
class StochasticPass:
    def __init__(self, objective: Objective, guard: dict[str, float], batch_size: int, averaging: bool) -> None: ...
    def descend(self, coefficients: np.ndarray, order: np.ndarray, step_sizes: np.ndarray) -> np.ndarray | None: ...
