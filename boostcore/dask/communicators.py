"""A team whose leader is the client, and whose other members are actors on Dask's workers.

Each member runs its fit on a thread of its own, until it needs an announcement that it has not had. The leader keeps
its announcements until it needs a report. One call of an actor then carries all of the former, and returns all of the
latter, so a round trip is spent only where one side really waits for the other.
"""

import asyncio
import collections
import concurrent.futures
import contextlib
import functools
import os
import pickle
import queue
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle
import distributed
import numpy as np

from boostcore.collective.communicator import Communicator
from boostcore.dask.actor_calls import ActorCalls

_MIN_OUTSIDE_BYTES = 2**16


@dataclass(frozen=True)
class _Failure:
    error: BaseException


class _Message:
    """Pickled values. Their large arrays stay outside the pickle, so that Dask sends them without a copy.

    They are kept as arrays, since the scheduler speaks a protocol of pickle that has no bare buffers.
    """

    def __init__(self, values: list[Any], dumps: Callable[..., bytes] = pickle.dumps) -> None:
        self._buffers: list[np.ndarray] = []
        self._pickled = dumps(values, protocol=5, buffer_callback=self._keeps_inside)

    def __len__(self) -> int:
        return len(self._pickled) + sum(buffer.nbytes for buffer in self._buffers)

    def open(self) -> list[Any]:
        return list(pickle.loads(self._pickled, buffers=self._buffers))

    def _keeps_inside(self, buffer: pickle.PickleBuffer) -> bool:
        is_small = buffer.raw().nbytes < _MIN_OUTSIDE_BYTES
        self._buffers += [] if is_small else [np.frombuffer(buffer.raw(), np.uint8)]
        return is_small


class _Cancelled(BaseException):
    """Ends a member's fit once nobody can call its actor."""


class WorkerCommunicator(Communicator):
    is_root, is_distributed = False, True

    def __init__(self) -> None:
        # The leader's announcements, each lot with a future for the reply.
        self.calls: queue.SimpleQueue[tuple[bytes, concurrent.futures.Future[_Message]] | None] = queue.SimpleQueue()
        self._unread: collections.deque[Any] = collections.deque()
        self._reports: list[Any] = []

    def run(self, work: Callable[[], Any]) -> None:
        try:
            _wake_without_preempting()
            self._take_call()
            work()
            raise RuntimeError("A worker finished its fit before the client did.")
        except _Cancelled:
            pass
        except BaseException as error:
            self._reply.set_result(_pickled_failure(error))

    def gather(self, part: Any) -> list[Any]:
        self._reports.append(part)
        return []

    def broadcast(self, value: Any) -> Any:
        while not self._unread:
            self._reply.set_result(_Message(self._reports))
            self._reports.clear()
            self._take_call()
        return self._unread.popleft()

    def _take_call(self) -> None:
        if (call := self.calls.get()) is None:
            raise _Cancelled
        # A client on this machine may have been pushed off this core before it could call the other members.
        os.sched_yield()
        self._reply = call[1]
        self._reply.set_running_or_notify_cancel()
        self._unread.extend(pickle.loads(call[0]))


def _wake_without_preempting() -> None:
    """Ask Linux to let the threads that pass messages finish before this one computes. Its priority stays the same."""
    with contextlib.suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _pickled_failure(error: BaseException) -> _Message:
    try:
        (parcel := _Message([_Failure(error)], cloudpickle.dumps)).open()
    except Exception:  # a user's own exception need not survive pickling
        parcel = _Message([_Failure(RuntimeError(f"A worker's fit failed with {error!r}."))])
    return parcel


class MemberActor:
    """Holds one worker's partitions and pages. Its thread knows nothing of it, and ends when Dask drops it."""

    def __init__(self, work: Callable[..., Any], *arguments: Any) -> None:
        member, n_threads = WorkerCommunicator(), distributed.get_worker().state.nthreads
        self._calls, self._n_calls = member.calls, 0
        weakref.finalize(self, member.calls.put, None)
        fit = functools.partial(work, member, n_threads, *arguments)
        threading.Thread(target=member.run, args=[fit], name="boostcore member", daemon=True).start()

    async def exchange(self, announcements: bytes, n_earlier_calls: int) -> _Message:
        if n_earlier_calls != self._n_calls:
            raise RuntimeError("Dask has made this actor afresh, on a worker that was restarted.")
        self._n_calls += 1
        reply = concurrent.futures.Future[_Message]()
        self._calls.put((announcements, reply))
        return await asyncio.wrap_future(reply)


class ClientCommunicator(Communicator):
    """`actors` are the futures of `MemberActor`s, by their workers' addresses. Use it in a `with` statement."""

    is_distributed = True

    def __init__(self, client: distributed.Client, actors: Mapping[str, distributed.Future]) -> None:
        self._members = ActorCalls(client, actors, MemberActor.exchange.__name__)
        self._announcements: list[Any] = []
        self._reports = [collections.deque[Any]() for _ in actors]
        self.n_round_trips = self.n_bytes = 0

    def __enter__(self) -> "ClientCommunicator":
        return self

    def __exit__(self, *exception: object) -> None:
        self._members.close()

    def broadcast(self, value: Any) -> Any:
        self._announcements.append(value)
        return value

    def gather(self, part: Any) -> list[Any]:
        if not all(self._reports):
            self._exchange()
        return [part, *(reports.popleft() for reports in self._reports)]

    def _exchange(self) -> None:
        announcements, self._announcements = pickle.dumps(self._announcements, protocol=5), []
        replies = self._members.call(announcements)
        self.n_round_trips += 1
        for reply, reports in zip(replies, self._reports, strict=True):
            self.n_bytes += len(announcements) + len(reply)
            reports.extend(reply.open())
            if isinstance(reports[0], _Failure):
                raise reports[0].error
