from collections.abc import Iterable

import numpy as np

class Cells:
    n_rows: int
    n_columns: int
    def __init__(self, arrays: Iterable[np.ndarray]) -> None: ...
