from typing import Any

import numpy as np

from boostcore.trees.growth import Grower, Splitter
from boostcore.trees.sample import Sample

class LeadingSplitter(Splitter):
    def __init__(
        self, sample: Sample, penalties: dict[str, float], limits: tuple[int, int], settings: Any, n_threads: int
    ) -> None: ...
    def grow(self, grower: Grower, feature_key: int) -> tuple[np.ndarray, np.ndarray]: ...

class SummingMember:
    def __init__(self, sample: Sample, max_leaves: int, n_threads: int) -> None: ...
    def serve(self) -> None: ...
