from collections.abc import Mapping, Sequence

import numpy as np

class Ranks:
    n_rows: int
    n_columns: int
    most_ranks: int
    def __init__(
        self,
        arrays: Sequence[np.ndarray],
        n_ranks: Sequence[int],
        is_categorical: Sequence[bool],
        exact_values: Mapping[int, np.ndarray],
    ) -> None: ...
    def centre_splits(self, nodes: np.ndarray) -> np.ndarray: ...
    def find_leaves(self, nodes: np.ndarray) -> np.ndarray: ...
