import numpy as np

def sum_equations(
    places: np.ndarray,
    columns: np.ndarray,
    loadings: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    n_folds: int,
) -> tuple[np.ndarray, np.ndarray]: ...
def solve_ridge(gram: np.ndarray, side: np.ndarray, ridge: float) -> np.ndarray: ...
