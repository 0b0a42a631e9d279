from collections.abc import Collection, Sequence

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.runtime.stages import Stage

class Summary:
    count: int
    largest: float
    size: float
    total: float
    fine_scale: float

class Summariser(Stage):
    fine_scales: np.ndarray
    def __init__(
        self,
        vectors: Sequence[np.ndarray],
        n_threads: int = 1,
        comm: Communicator = LOCAL,
        constant: Collection[int] = (),
        totals: bool = True,
    ) -> None: ...
    def update(self, after: Sequence[Stage] = ()) -> None: ...
    def summary(self, number: int) -> Summary: ...

def summarise(
    values: np.ndarray, n_threads: int = 1, comm: Communicator = LOCAL, after: Sequence[Stage] = ()
) -> Summary: ...
def sum_by_group(values: np.ndarray, groups: np.ndarray, n_groups: int, comm: Communicator = LOCAL) -> np.ndarray: ...
