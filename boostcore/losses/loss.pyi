import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator

class Loss:
    name: str
    link: str
    max_step: float
    n_outputs: int
    smooth: bool
    metric_factor: float
    loses_the_total: bool
    def for_boosting(self) -> Loss: ...
    def best_constant(
        self,
        targets: np.ndarray,
        weights: np.ndarray | None,
        offsets: np.ndarray | None = None,
        comm: Communicator = LOCAL,
    ) -> np.ndarray: ...
    def curvature(self, targets: np.ndarray, weights: np.ndarray | None) -> float: ...
    def check_rows(self, targets: np.ndarray, offsets: np.ndarray | None) -> None: ...
    def mean(
        self,
        targets: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray | None = None,
        n_threads: int = 1,
        comm: Communicator = LOCAL,
    ) -> float: ...
    def derivatives(
        self,
        targets: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray | None,
        gradients: np.ndarray,
        hessians: np.ndarray,
        n_threads: int = 1,
    ) -> None: ...
