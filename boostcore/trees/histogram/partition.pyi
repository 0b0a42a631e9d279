from boostcore.trees.histogram.split_sample import Sample

class Partition:
    def __init__(self, sample: Sample, max_leaves: int, n_threads: int) -> None: ...
