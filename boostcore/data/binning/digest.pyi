import numpy as np

from boostcore.data.tables.numeric_reader import NumericReader

def digest_rows(cells: NumericReader, numbers: int | np.ndarray, n_threads: int) -> int: ...
