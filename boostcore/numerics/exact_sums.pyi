import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator

class Summary:
    count: int
    largest: float
    size: float
    total: float
    fine_scale: float

def summarise(
    values: np.ndarray, n_threads: int = 1, expected: Summary | None = None, comm: Communicator = LOCAL
) -> Summary: ...
def summarise_together(
    vectors: list[np.ndarray], n_threads: int, expected: list[Summary | None], comm: Communicator
) -> list[Summary]: ...
def sum_by_group(values: np.ndarray, groups: np.ndarray, n_groups: int, comm: Communicator = LOCAL) -> np.ndarray: ...
