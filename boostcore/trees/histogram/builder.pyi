from boostcore.trees.histogram.partition import Partition

class HistogramBuilder:
    length: int
    def __init__(self, partition: Partition, n_threads: int, max_requests: int = 1) -> None: ...
