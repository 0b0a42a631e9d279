from collections.abc import Sequence

import numpy as np

from boostcore.model.predict.routing import BinColumns

class SparseEntries(BinColumns):
    counts: np.ndarray
    def find_bundles(self, candidates: np.ndarray, min_entries: float) -> list[np.ndarray]: ...
    def merge(self, bundle: np.ndarray) -> np.ndarray: ...

class SparseGroups:
    n_groups: int
    n_bundles: int
    n_cells: int
    n_bounded: int
    def __init__(self, entries: SparseEntries, bundles: Sequence[np.ndarray], runs: Sequence[np.ndarray]) -> None: ...
    def index_rows(self, runs: Sequence[np.ndarray], n_indices: int) -> None: ...
