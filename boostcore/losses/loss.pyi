import numpy as np

class Loss:
    name: str
    link: str
    max_step: float
    n_outputs: int
    def best_constant(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray: ...
    def mean(
        self, targets: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None, n_threads: int = 1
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
