from collections.abc import Collection, Sequence

import numpy as np

from boostcore.data.binning.bin_table import BinTable
from boostcore.model.predict.routing import BinColumns
from boostcore.trees.histogram.sparse_groups import Stripes

class Bins(BinColumns):
    page_rows: int
    n_pages: int
    n_lanes: int
    stripes: Stripes
    has_sets: bool
    def __init__(
        self,
        table: BinTable,
        n_bins: Sequence[int] | np.ndarray,
        is_categorical: Sequence[bool] | np.ndarray,
        n_threads: int,
        replaceable: Collection[int] = (),
    ) -> None: ...
    def whole_columns(self) -> list[np.ndarray]: ...
    def empty_like(self, n_rows: int, n_threads: int) -> Bins: ...
    def refill(self, n_rows: int, n_threads: int) -> None: ...
