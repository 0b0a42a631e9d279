import numpy as np

from boostcore.collective.communicator import Communicator
from boostcore.trees.core.best_first import Grower, Splitter
from boostcore.trees.growers import TreeSettings
from boostcore.trees.histogram.split_sample import Sample

class RootSplitter(Splitter):
    def __init__(
        self, sample: Sample, max_leaves: int, settings: TreeSettings, n_threads: int, comm: Communicator
    ) -> None: ...
    def grow(self, grower: Grower, feature_key: int) -> tuple[np.ndarray, np.ndarray]: ...

class HistogramServer:
    def __init__(self, sample: Sample, max_leaves: int, n_threads: int, comm: Communicator) -> None: ...
    def serve(self) -> None: ...
