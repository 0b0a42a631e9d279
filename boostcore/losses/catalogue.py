"""The losses, by the names that users give."""

from boostcore.losses.classification import BinaryLogLoss, MulticlassLogLoss
from boostcore.losses.loss import Loss
from boostcore.losses.regression import SquaredError

REGRESSION_LOSSES = ("squared_error",)
CLASSIFICATION_LOSSES = ("log_loss",)


def make_loss(name: str, n_classes: int | None) -> Loss:
    """Return the loss of a name listed above."""
    if name == "squared_error":
        return SquaredError()
    assert n_classes is not None
    return BinaryLogLoss() if n_classes == 2 else MulticlassLogLoss(n_classes)
