from typing import Any

import numpy as np

class Design:
    n_rows: int
    n_places: int
    n_matrix_columns: int
    places: np.ndarray
    def __init__(self, blocks: Any, centres: np.ndarray, scales: np.ndarray) -> None: ...
    def spread(self, by_column: np.ndarray) -> np.ndarray: ...
