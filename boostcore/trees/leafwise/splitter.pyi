from boostcore.trees.core.best_first import Splitter
from boostcore.trees.growers import TreeSettings
from boostcore.trees.histogram.partition import Partition
from boostcore.trees.histogram.split_sample import Sample

HISTOGRAM_BYTES: int

class GradientSplitter(Splitter):
    partition: Partition
    places_every_row: bool
    def __init__(self, sample: Sample, max_leaves: int, settings: TreeSettings, n_threads: int) -> None: ...
    def start_tree(self, feature_key: int) -> None: ...
