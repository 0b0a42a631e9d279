from typing import Any

from numpy import ndarray

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.losses.links import Link
from boostcore.runtime.stages import Stage

class Loss:
    name: str
    parameters: tuple[str, ...]
    link: Link
    classifies: bool
    ranks: bool
    is_custom: bool
    has_block_derivatives: bool
    has_unit_hessian: bool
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
        cls, parameter: str, targets: ndarray, weights: ndarray | None, comm: Communicator = LOCAL
    ) -> float: ...
    @classmethod
    def default_metric(cls) -> str | None: ...
    def starting_scores(
        self,
        init: Any,
        targets: ndarray,
        weights: ndarray | None,
        offsets: ndarray | None = None,
        comm: Communicator = LOCAL,
    ) -> ndarray: ...
    def exact_leaves(self, output: int = 0) -> tuple[float, float] | None: ...
    def for_queries(self, queries: ndarray | None) -> Loss: ...
    def risks(self, total_losses: ndarray, targets: ndarray, weights: ndarray) -> ndarray: ...
    def check_targets(self, targets: ndarray) -> None: ...
    def for_boosting(self) -> Loss: ...
    def best_constant(
        self, targets: ndarray, weights: ndarray | None, offsets: ndarray | None = None, comm: Communicator = LOCAL
    ) -> ndarray: ...
    def curvature(self, targets: ndarray, weights: ndarray | None) -> float: ...
    def check_rows(self, targets: ndarray, offsets: ndarray | None) -> None: ...
    def mean(
        self,
        targets: ndarray,
        scores: ndarray,
        weights: ndarray | None = None,
        n_threads: int = 1,
        comm: Communicator = LOCAL,
    ) -> float: ...
    def metric(
        self,
        targets: ndarray,
        scores: ndarray,
        weights: ndarray | None = None,
        n_threads: int = 1,
        comm: Communicator = LOCAL,
    ) -> float: ...
    def derivatives(
        self,
        targets: ndarray,
        scores: ndarray,
        weights: ndarray | None,
        gradients: ndarray,
        hessians: ndarray,
        n_threads: int = 1,
    ) -> None: ...

class Derivatives(Stage):
    def __init__(
        self,
        loss: Loss,
        targets: ndarray,
        scores: ndarray,
        weights: ndarray | None,
        gradients: ndarray,
        hessians: ndarray | None,
    ) -> None: ...
