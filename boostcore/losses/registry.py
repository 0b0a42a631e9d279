"""The built-in losses, by the names that users give, and the parameters that they take."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.checks import validators as accept
from boostcore.checks.parameters import AUTO, is_auto, parameter
from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.losses.classification import Exponential, Hinge, LogLoss
from boostcore.losses.custom import CustomLoss
from boostcore.losses.deviance import Gamma, Poisson, Tweedie
from boostcore.losses.loss import Loss
from boostcore.losses.ranking import LambdaRank
from boostcore.losses.regression import AbsoluteError, Huber, Quantile, SquaredError, check_levels

# The first loss of each task is its default.
_REGISTERED: tuple[type[Loss], ...] = (
    SquaredError,
    AbsoluteError,
    Huber,
    Quantile,
    Poisson,
    Gamma,
    Tweedie,
    LogLoss,
    Exponential,
    Hinge,
    LambdaRank,
)
LOSSES = {loss.name: loss for loss in _REGISTERED}
ALL_LOSSES = tuple(LOSSES)
REGRESSION_LOSSES = tuple(loss.name for loss in _REGISTERED if not loss.classifies and not loss.ranks)
CLASSIFICATION_LOSSES = tuple(loss.name for loss in _REGISTERED if loss.classifies)
RANKING_LOSSES = tuple(loss.name for loss in _REGISTERED if loss.ranks)
# The name of each loss's own parameter, and of the loss that takes it.
LOSS_PARAMETERS = {name: loss.name for loss in _REGISTERED for name in loss.parameters}


@dataclass(kw_only=True, repr=False, eq=False)
class RegressionLossParameters:
    loss: Any = parameter(
        "squared_error", accept.one_of(*REGRESSION_LOSSES), f"The loss to minimise: {', '.join(REGRESSION_LOSSES)}."
    )
    quantile: Any = parameter(0.5, check_levels, "The level of the quantile loss, or a rising list for a column each.")
    huber_delta: Any = parameter(
        "auto",
        accept.positive_number(also=AUTO),
        'The residual at which Huber\'s loss turns linear. "auto" is 1.345 robust standard deviations of y.',
    )
    tweedie_power: Any = parameter(1.5, accept.number_between(1, 2), "The Tweedie loss's power: 1 is Poisson, 2 gamma.")


@dataclass(kw_only=True, repr=False, eq=False)
class ClassLossParameters:
    loss: Any = parameter(
        "log_loss",
        accept.one_of(*CLASSIFICATION_LOSSES),
        "The loss to minimise: log_loss, exponential (two classes), or hinge, which gives no probabilities.",
    )


def loss_type(loss: Any) -> type[Loss]:
    """Return the class of a loss that is given as a name, as a function, or as a model records a function."""
    if callable(loss) or loss == CustomLoss.name:
        return CustomLoss
    return _registered(loss)


def recorded_loss(params: Mapping[str, Any]) -> type[Loss]:
    """Return the class of the loss in a model's parameters. One that names no built-in loss gets the base class."""
    return LOSSES.get(str(params.get("loss")), Loss)


def make_loss(name: str, n_classes: int | None = None, params: Any = None) -> Loss:
    """Return a built-in loss. `params` has that loss's own parameters, none of them "auto"."""
    chosen = _registered(name)
    return chosen.create(n_classes, *(getattr(params, own) for own in chosen.parameters))


def resolve_loss(
    params: Any, n_classes: int | None, targets: np.ndarray, weights: np.ndarray | None, comm: Communicator = LOCAL
) -> Loss:
    """Return the loss that checked parameters ask for, and settle its "auto" parameters in place."""
    if callable(params.loss):
        return CustomLoss(params.loss, n_classes, comm)
    for name, value in automatic_parameters([params.loss], params, targets, weights, comm).items():
        setattr(params, name, value)
    return make_loss(params.loss, n_classes, params)


def automatic_parameters(
    names: Collection[Any], params: Any, targets: np.ndarray, weights: np.ndarray | None, comm: Communicator = LOCAL
) -> dict[str, Any]:
    """Return a value for each parameter of the named losses that is "auto". Other metrics may be among the names."""
    return {
        own: LOSSES[name].automatic_value(own, targets, weights, comm)
        for own, name in LOSS_PARAMETERS.items()
        if name in names and is_auto(getattr(params, own))
    }


def lacks_probabilities(loss: Any) -> bool:
    """Whether a classifier of this loss gives no probabilities. The loss need not have been checked yet."""
    return callable(loss) or (loss in CLASSIFICATION_LOSSES and not LOSSES[loss].link.gives_probabilities)


def _registered(name: Any) -> type[Loss]:
    return LOSSES[accept.one_of(*LOSSES)("loss", name)]
