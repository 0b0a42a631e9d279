import numpy as np

def empty_workspaces(n_workspaces: int, n_values: int) -> list[np.ndarray]: ...
def choose_thresholds(
    values: np.ndarray,
    max_bins: int,
    n_zeros: int = 0,
    extremes: np.ndarray | None = None,
    workspace: np.ndarray | None = None,
) -> np.ndarray: ...
