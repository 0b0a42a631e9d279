import numpy as np

def choose_thresholds(
    values: np.ndarray, max_bins: int, n_zeros: int = 0, extremes: np.ndarray | None = None
) -> np.ndarray: ...
