import numpy as np

from boostcore.data.binning.bin_table import BinTable

BINNED_NODE: np.dtype
MAX_ROUTED_LEAVES: int

class BinColumns:
    n_rows: int
    n_columns: int
    def __init__(self, table: BinTable) -> None: ...
    def replace(self, column: int, array: np.ndarray) -> None: ...

class Router:
    leaf_nodes: np.ndarray
    def __init__(self, nodes: np.ndarray, tree_starts: np.ndarray | None = None) -> None: ...
