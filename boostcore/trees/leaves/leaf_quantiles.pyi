import numpy as np

from boostcore.trees.leaves.residuals import Residuals

WEIGHT_ROUNDING: float

def leaf_quantiles(residuals: Residuals, level: float, standard_errors: float = 4.0) -> np.ndarray: ...
