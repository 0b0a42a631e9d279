from collections.abc import Sequence

import numpy as np

from boostcore.model.routing import BinColumns

class Bins(BinColumns):
    page_rows: int
    n_pages: int
    def __init__(
        self, arrays: Sequence[np.ndarray], n_bins: Sequence[int], is_categorical: Sequence[bool], n_threads: int
    ) -> None: ...
