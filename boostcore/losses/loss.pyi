from typing import Any

from numpy import ndarray

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.collective.whole_groups import WholeGroups
from boostcore.losses.links import Link
from boostcore.runtime.stages import Stage

class Loss:
    name: str
    parameters: tuple[str, ...]
    parameters_by_target: tuple[str, ...]
    link: Link
    classifies: bool
    ranks: bool
    times_events: bool
    has_baseline: bool
    noise_parameter: str | None
    compares_rows: bool
    needs_trees: bool
    n_targets: int
    moves_outputs_together: bool
    units: ndarray | None
    say_in_splits: float | tuple[float, ...]
    always_needs_pilots: bool
    allows_line_search: bool
    punishes_confidence: bool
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
    averaging_loses_the_total: bool
    @property
    def outputs_have_units(self) -> bool: ...
    @classmethod
    def create(cls, n_classes: int | None, *values: Any) -> Loss: ...
    @classmethod
    def automatic_value(
        cls, parameter: str, params: Any, targets: ndarray, weights: ndarray | None, comm: Communicator = LOCAL
    ) -> Any: ...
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
    def exact_weights(self, targets: ndarray, weights: ndarray | None) -> ndarray | None: ...
    def steps_between_outputs(
        self,
        targets: ndarray,
        scores: ndarray,
        weights: ndarray | None,
        rate: float,
        n_threads: int = 1,
        comm: Communicator = LOCAL,
    ) -> ndarray: ...
    def telling_outputs(self, hessians: ndarray) -> list[int]: ...
    def needed_spread_factor(
        self, targets: ndarray, scores: ndarray, weights: ndarray | None = None, comm: Communicator = LOCAL
    ) -> float: ...
    def with_spread_factor(self, factor: float) -> Loss: ...
    def fit_baseline(
        self, targets: ndarray, scores: ndarray, weights: ndarray | None, comm: Communicator = LOCAL
    ) -> ndarray: ...
    def noise_given(
        self, targets: ndarray, scores: ndarray, weights: ndarray | None = None, comm: Communicator = LOCAL
    ) -> float: ...
    def survival(self, baseline: ndarray | None, scores: ndarray, strata: ndarray, times: ndarray) -> ndarray: ...
    def risks_of_event(self, scores: ndarray) -> ndarray: ...
    def for_rows(
        self, targets: ndarray, weights: ndarray | None, queries: WholeGroups | None = None, comm: Communicator = LOCAL
    ) -> Loss: ...
    def criterion(
        self,
        targets: ndarray,
        scores: ndarray,
        weights: ndarray | None = None,
        n_threads: int = 1,
        comm: Communicator = LOCAL,
    ) -> float: ...
    def risks(self, total_losses: ndarray, targets: ndarray, weights: ndarray) -> ndarray: ...
    def check_targets(self, targets: ndarray) -> None: ...
    def for_boosting(self) -> Loss: ...
    def best_constant(
        self, targets: ndarray, weights: ndarray | None, offsets: ndarray | None = None, comm: Communicator = LOCAL
    ) -> ndarray: ...
    def curvature(self, targets: ndarray, weights: ndarray | None, comm: Communicator = LOCAL) -> float: ...
    def check_rows(self, targets: ndarray, offsets: ndarray | None) -> None: ...
    def values(self, targets: ndarray, scores: ndarray) -> ndarray: ...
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
