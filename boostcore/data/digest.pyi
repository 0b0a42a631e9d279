import numpy as np

from boostcore.data.cells import Cells

def digest_rows(cells: Cells, numbers: int | np.ndarray, n_threads: int) -> int: ...
