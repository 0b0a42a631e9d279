import numpy as np

class Router:
    leaf_nodes: np.ndarray
    def __init__(self, nodes: np.ndarray, in_masks: bool = ...) -> None: ...
