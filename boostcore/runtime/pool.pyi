from collections.abc import Callable, Iterable
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

MAX_THREADS: int

def check_interrupt() -> None: ...
def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item], n_threads: int) -> list[_Result]: ...
def set_stand_in(function: Callable[[Any, int, int, int], None] | None) -> None: ...
