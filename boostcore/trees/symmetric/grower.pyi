from collections.abc import Mapping

import numpy as np

from boostcore.trees.histogram.split_sample import Sample
from boostcore.trees.learner import TreeSettings

class SymmetricGrower:
    def __init__(
        self, sample: Sample, penalties: Mapping[str, float], depth: int, settings: TreeSettings, n_threads: int
    ) -> None: ...
    def grow(self, feature_key: int, noise_key: int) -> tuple[np.ndarray, np.ndarray]: ...
