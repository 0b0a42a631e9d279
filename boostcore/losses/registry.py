"""The losses, by the names that users give."""

from typing import Any

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.losses.classification import BinaryLogLoss, Exponential, Hinge, MulticlassLogLoss
from boostcore.losses.deviance import Tweedie
from boostcore.losses.loss import Loss
from boostcore.losses.regression import AbsoluteError, Huber, Quantile, SquaredError, spread

REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie")
CLASSIFICATION_LOSSES = ("log_loss", "exponential", "hinge")
ALL_LOSSES = (*REGRESSION_LOSSES, *CLASSIFICATION_LOSSES, "lambdarank")

# Huber's constant: on normal errors it keeps 95% of the efficiency of least squares.
_HUBER_SPREADS = 1.345


def make_loss(name: str, n_classes: int | None = None, params: Any = None) -> Loss:
    """Return any loss but lambdarank. `params` has a resolved `quantile`, `huber_delta` and `tweedie_power`."""
    if name in CLASSIFICATION_LOSSES:
        assert n_classes is not None
        return _class_loss(name, n_classes)
    if name == "huber":
        return Huber(params.huber_delta)
    if name == "quantile":
        return Quantile(params.quantile)
    if name in ("poisson", "gamma", "tweedie"):
        return Tweedie(1.0 if name == "poisson" else 2.0 if name == "gamma" else params.tweedie_power)
    return AbsoluteError() if name == "absolute_error" else SquaredError()


def automatic_huber_delta(targets: np.ndarray, weights: np.ndarray | None, comm: Communicator = LOCAL) -> float:
    return _HUBER_SPREADS * spread(targets, weights, comm)


def _class_loss(name: str, n_classes: int) -> Loss:
    if name == "hinge":
        return Hinge(n_classes)
    if n_classes == 2:
        return BinaryLogLoss() if name == "log_loss" else Exponential()
    if name == "exponential":
        raise ValueError(f"The exponential loss takes two classes, but the target y has {n_classes}. Use log_loss.")
    return MulticlassLogLoss(n_classes)
