from typing import Any

import numpy as np

from boostcore.collective.communicator import Communicator
from boostcore.trees.core.best_first import Grower, Splitter
from boostcore.trees.histogram.split_sample import Sample

class LeadingSplitter(Splitter):
    def __init__(
        self,
        sample: Sample,
        penalties: dict[str, float],
        limits: tuple[int, int],
        settings: Any,
        n_threads: int,
        comm: Communicator,
    ) -> None: ...
    def grow(self, grower: Grower, feature_key: int) -> tuple[np.ndarray, np.ndarray]: ...

class SummingMember:
    def __init__(self, sample: Sample, max_leaves: int, n_threads: int, comm: Communicator) -> None: ...
    def serve(self) -> None: ...
