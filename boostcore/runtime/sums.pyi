import numpy as np

class Summary:
    count: int
    largest: float
    size: float
    total: float
    fine_scale: float

def summarise(
    values: np.ndarray, n_threads: int = 1, expected_largest: float = 1.0, expected_count: int = 0
) -> Summary: ...
def sum_by_group(values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray: ...
