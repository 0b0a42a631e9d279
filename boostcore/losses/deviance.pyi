from boostcore.losses.loss import Loss

class Tweedie(Loss):
    power: float
    def __init__(self, power: float, expected_hessian: bool = False) -> None: ...
