import numpy as np

def minimise_by_node(
    node_of_row: np.ndarray,
    n_nodes: int,
    residuals: np.ndarray,
    weights: np.ndarray,
    level: float,
    delta: float = 0,
    n_threads: int = 1,
) -> np.ndarray: ...
def average_upwards(nodes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None: ...
def bound_monotonically(nodes: np.ndarray, values: np.ndarray, directions: np.ndarray) -> None: ...
