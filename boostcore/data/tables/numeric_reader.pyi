from collections.abc import Sequence
from typing import Any

class NumericReader:
    n_rows: int
    n_columns: int
    def __init__(self, parts: Sequence[Any]) -> None: ...
