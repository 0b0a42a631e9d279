import numpy as np

def best_split(
    histogram: np.ndarray, is_categorical: np.ndarray, penalties: dict[str, float]
) -> tuple[float, np.void]: ...
