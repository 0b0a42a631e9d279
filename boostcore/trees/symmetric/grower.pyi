import numpy as np

from boostcore.trees.growers import TreeSettings
from boostcore.trees.histogram.split_sample import Sample

class SymmetricGrower:
    def __init__(self, sample: Sample, depth: int, settings: TreeSettings, n_threads: int) -> None: ...
    def grow(self, feature_key: int, noise_key: int) -> tuple[np.ndarray, np.ndarray]: ...
