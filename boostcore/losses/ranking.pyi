import numpy as np

from boostcore.losses.loss import Loss

class LambdaRank(Loss):
    def __init__(self, queries: np.ndarray = ...) -> None: ...
