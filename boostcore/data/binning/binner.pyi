from collections.abc import Iterable, Sequence

import numpy as np

from boostcore.data.tables.numeric_reader import NumericReader

MAX_BINS: int

class Binner:
    n_columns: int
    def __init__(self, sources: Sequence[int], rules: Iterable[np.ndarray]) -> None: ...
    def bin_stored(self, starts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
    def bin_cells(self, cells: NumericReader, bins: np.ndarray, n_threads: int) -> None: ...

def empty_bins(n_columns: int, n_rows: int) -> np.ndarray: ...
