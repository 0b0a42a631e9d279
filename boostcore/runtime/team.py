"""The processes that share the rows of one fit, and the two ways in which they talk.

Every member runs the same fit on its own rows. Wherever a result depends on all of the rows, the members *report*
their parts to the leader, which *announces* what follows from them. So all must reach these calls in the same order,
and may branch only on what was announced. A fit in one process is a team of one, for which the calls cost nothing.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

_Value = TypeVar("_Value")


class Team:
    """A team of one. `boostcore.dask` has the two sides of a larger one."""

    leads = True

    def report(self, part: Any) -> list[Any]:
        """Return to the leader every member's part, its own first, and to the others nothing."""
        return [part]

    def announce(self, value: Any) -> Any:
        """Return the leader's value."""
        return value


_ALONE = Team()
_current: ContextVar[Team] = ContextVar("team", default=_ALONE)


@contextlib.contextmanager
def joining(team: Team) -> Iterator[None]:
    token = _current.set(team)
    try:
        yield
    finally:
        _current.reset(token)


def alone() -> contextlib.AbstractContextManager[None]:
    """For what one member does by itself, such as calling a user's function."""
    return joining(_ALONE)


def is_alone() -> bool:
    return _current.get() is _ALONE


def leads() -> bool:
    return _current.get().leads


def side_by_side(n_threads: int) -> int:
    """Return how many tasks that talk to the team may run at once. In a larger team they must keep their order."""
    return n_threads if is_alone() else 1


def report(part: _Value) -> list[_Value]:
    return _current.get().report(part)


def announce(value: _Value) -> _Value:
    announced: _Value = _current.get().announce(value)
    return announced


def decide(function: Callable[[list[Any]], _Value], part: Any) -> _Value:
    """Return what the leader makes of all the members' parts."""
    if is_alone():
        return function([part])
    parts, decision = report(part), None
    if parts:
        with alone():
            decision = function(parts)
    return announce(decision)  # type: ignore[return-value]


def total(part: Any) -> Any:
    """Return the sum of the members' whole numbers, or arrays of them."""
    return part if is_alone() else decide(functools.partial(functools.reduce, np.add), part)


def largest(part: Any) -> Any:
    return part if is_alone() else decide(functools.partial(functools.reduce, np.maximum), part)
