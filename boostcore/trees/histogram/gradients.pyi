import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.numerics.exact_sums import Summary

class Gradients:
    gradient_summary: Summary
    hessian_summary: Summary
    def __init__(
        self,
        gradients: np.ndarray,
        hessians: np.ndarray,
        n_threads: int = 1,
        subsample: float = 1.0,
        bag_key: int = 0,
        summaries: tuple[Summary, Summary] | None = None,
        numbers: np.ndarray | None = None,
        comm: Communicator = LOCAL,
        has_equal_hessians: bool = False,
    ) -> None: ...
