from collections.abc import Mapping, Sequence

import numpy as np

from boostcore.data.binning.bin_table import BinTable

class RankedColumns:
    n_rows: int
    n_columns: int
    max_ranks: int
    def __init__(
        self,
        table: BinTable,
        n_ranks: Sequence[int] | np.ndarray,
        is_categorical: Sequence[bool] | np.ndarray,
        exact_values: Mapping[int, np.ndarray],
        price_factors: np.ndarray | None = None,
    ) -> None: ...
    def centre_splits(self, nodes: np.ndarray) -> np.ndarray: ...
    def find_leaves(self, nodes: np.ndarray) -> np.ndarray: ...
