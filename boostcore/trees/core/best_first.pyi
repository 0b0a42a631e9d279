import numpy as np

class Splitter: ...

class Grower:
    def __init__(
        self,
        max_leaves: int,
        max_depth: int,
        min_rows: int,
        n_columns: int,
        depth_first: bool = False,
        max_guesses: int = 0,
    ) -> None: ...
    def grow(self, splitter: Splitter, n_rows: int, likely_gain: float = 0.0) -> tuple[np.ndarray, np.ndarray]: ...
