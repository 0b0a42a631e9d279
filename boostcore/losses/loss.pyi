from typing import Any

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.losses.links import Link

class Loss:
    name: str
    parameters: tuple[str, ...]
    link: Link
    classifies: bool
    ranks: bool
    is_custom: bool
    is_quadratic: bool
    has_unitless_gradient: bool
    max_step: float
    n_outputs: int
    smooth: bool
    metric_factor: float
    loses_the_total: bool
    @classmethod
    def create(cls, n_classes: int | None, *values: Any) -> Loss: ...
    @classmethod
    def automatic_value(
        cls, parameter: str, targets: np.ndarray, weights: np.ndarray | None, comm: Communicator = LOCAL
    ) -> float: ...
    @classmethod
    def default_metric(cls) -> str | None: ...
    def starting_scores(
        self,
        init: Any,
        targets: np.ndarray,
        weights: np.ndarray | None,
        offsets: np.ndarray | None = None,
        comm: Communicator = LOCAL,
    ) -> np.ndarray: ...
    def exact_leaves(self, output: int = 0) -> tuple[float, float] | None: ...
    def for_queries(self, queries: np.ndarray | None) -> Loss: ...
    def risks(self, total_losses: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray: ...
    def check_targets(self, targets: np.ndarray) -> None: ...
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
    def metric(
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
