from collections.abc import Sequence

import numpy as np

from boostcore.model.predict.routing import BinColumns

class Entries(BinColumns):
    counts: np.ndarray
    def find_bundles(self, candidates: np.ndarray, fewest_entries: float) -> list[np.ndarray]: ...
    def merge(self, bundle: np.ndarray) -> np.ndarray: ...

class Stripes:
    n_stripes: int
    n_bundles: int
    n_cells: int
    n_thin: int
    def __init__(self, entries: Entries, bundles: Sequence[np.ndarray], runs: Sequence[np.ndarray]) -> None: ...
