from collections.abc import Sequence

import numpy as np

N_COARSE_BINS: int

def coarse_bins(values: np.ndarray) -> np.ndarray: ...
def evidence_of_bins(bins: np.ndarray, residuals: np.ndarray) -> float: ...
def evidence_of_cells(
    groups: Sequence[np.ndarray], residuals: np.ndarray, weights: np.ndarray, fold_starts: np.ndarray, prior: float
) -> float: ...
