import numpy as np

from boostcore.data.binning.bin_table import BinTable

BINNED_NODE: np.dtype

def copy_nodes(nodes: np.ndarray) -> np.ndarray: ...

class BinColumns:
    n_rows: int
    n_columns: int
    def __init__(self, table: BinTable) -> None: ...
    def replace(self, column: int, array: np.ndarray) -> None: ...
