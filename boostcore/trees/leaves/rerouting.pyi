import numpy as np

from boostcore.model.predict.routing import BinColumns
from boostcore.trees.histogram.partition import Partition

def reroute(
    partition: Partition,
    bins: BinColumns,
    nodes: np.ndarray,
    leaf_nodes: np.ndarray,
    differs: np.ndarray,
    leaves: np.ndarray,
) -> None: ...
