"""How the processes of one fit exchange what they know of their rows.

Every process runs the same fit on its own rows. Each method here is a barrier: all must reach these calls in the same
order, so they may branch only on values that have come out of one. Whatever takes a `comm` may make such a call.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

_Value = TypeVar("_Value")


class Communicator:
    """One process by itself, for which the calls cost nothing. `boostcore.dask` overrides `gather` and `broadcast`."""

    is_root = True
    is_distributed = False

    def gather(self, part: Any) -> list[Any]:
        """Return to the root every process's part, its own first, and to the others nothing."""
        return [part]

    def broadcast(self, value: _Value) -> _Value:
        """Return the root's value."""
        return value

    def allreduce(self, combine: Callable[[list[Any]], _Value], part: Any) -> _Value:
        """Return what `combine`, which only the root runs, makes of all the processes' parts."""
        parts = self.gather(part)
        return self.broadcast(combine(parts) if parts else None)  # type: ignore[return-value]

    def allreduce_sum(self, part: Any) -> Any:
        """Return the sum of whole numbers, or of arrays of them, which is the same in any order."""
        if not self.is_distributed:
            return part
        return self.allreduce(functools.partial(functools.reduce, np.add), part)

    def allreduce_max(self, part: Any) -> Any:
        return self.allreduce(functools.partial(functools.reduce, np.maximum), part)

    def max_concurrent_tasks(self, n_threads: int) -> int:
        """Return how many tasks that communicate may run at once. Across processes, they must keep their order."""
        return 1 if self.is_distributed else n_threads


LOCAL = Communicator()
