"""AdaBoost's update of the rows' weights."""

import numpy as np

from boostcore.checks import validators as accept
from boostcore.ensembles import reweighting
from boostcore.kernels.arguments import LARGEST, numbers


def reweight(log_weights: np.ndarray, losses: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Multiply each row's weight by exp(step · loss), and divide by the heaviest.

    The weights pass from round to round as logarithms, so that no row is ever lost to underflow.

    Parameters
    ----------
    log_weights : float64 array of shape (rows,)
        Zeros at the start.
    losses : bool or float64 array of shape (rows,)
        For classes, whether the row was wrong.
    step : float
        For classes, twice the round's α.

    Returns
    -------
    log_weights, weights : float64 arrays of shape (rows,)
        The weights are from exp(−600) to 1.

    Examples
    --------
    >>> import numpy as np
    >>> from boostcore import kernels
    >>> log_weights, weights = kernels.reweight(np.zeros(2), np.array([True, False]), np.log(4))
    >>> weights.round(9).tolist()
    [1.0, 0.25]
    """
    log_weights = numbers("log_weights", log_weights, "rows").copy()
    losses = numbers("losses", losses, len(log_weights), dtypes=(np.bool_, np.float64))
    weights = np.empty_like(log_weights)
    reweighting.reweight(log_weights, losses, accept.number_between(-LARGEST, LARGEST)("step", step), weights)
    return log_weights, weights
