from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from boostcore.data.tables.numeric_reader import NumericReader

class Part(IntEnum):
    PLACE = 0
    DAYS = 1
    HOUR = 2
    WEEKDAY = 3
    DAY = 4
    MONTH = 5

class Operator(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3

class CellIndex:
    def __init__(self, cells: np.ndarray) -> None: ...
    def places(self, numbers: np.ndarray) -> np.ndarray: ...

class Formula:
    def __init__(
        self,
        operator: Operator,
        sources: Sequence[int],
        parts: Sequence[Part],
        tables: Sequence[np.ndarray],
        cells: np.ndarray | None = None,
        values: np.ndarray | None = None,
    ) -> None: ...

def evaluate(formulas: Sequence[Formula], columns: NumericReader, n_threads: int = 1) -> np.ndarray: ...
