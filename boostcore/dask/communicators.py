"""The communicators of a fit on Dask. The client is the root, and each worker takes part through an actor.

A worker runs its fit on a thread of its own, and keeps its parts of each `gather` until it needs a broadcast that it
has not had. The client keeps its broadcasts until it needs such a part. One call of an actor then carries all of the
broadcasts and returns all of the parts, so a round trip is spent only where one side really waits for the other.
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
from typing import Any

import cloudpickle
import distributed
import numpy as np

from boostcore.collective.communicator import Communicator
from boostcore.dask.actor_calls import ActorCalls

_MIN_OUTSIDE_BYTES = 2**16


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
        if not (is_small := buffer.raw().nbytes < _MIN_OUTSIDE_BYTES):
            self._buffers.append(np.frombuffer(buffer.raw(), np.uint8))
        return is_small


class _Cancelled(BaseException):
    """Ends a worker's fit once nobody can call its actor."""


class WorkerCommunicator(Communicator):
    is_root, is_distributed = False, True

    def __init__(self) -> None:
        # The client's broadcasts, a batch at a time, each with a future for the reply.
        self.calls: queue.SimpleQueue[tuple[bytes, concurrent.futures.Future[_Message]] | None] = queue.SimpleQueue()
        self._unread: collections.deque[Any] = collections.deque()
        self._parts: list[Any] = []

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
        self._parts.append(part)
        return []

    def broadcast(self, value: Any) -> Any:
        while not self._unread:
            self._reply.set_result(_Message(self._parts))
            self._parts.clear()
            self._take_call()
        return self._unread.popleft()

    def _take_call(self) -> None:
        if (call := self.calls.get()) is None:
            raise _Cancelled
        # A client on this machine may have been pushed off this core before it could call the other workers.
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
        (message := _Message([error], cloudpickle.dumps)).open()
    except Exception:  # a user's own exception need not survive pickling
        message = _Message([RuntimeError(f"A worker's fit failed with {error!r}.")])
    return message


class WorkerActor:
    """Holds one worker's partitions and pages. Its thread knows nothing of it, and ends when Dask drops it."""

    def __init__(self, work: Callable[..., Any], *arguments: Any) -> None:
        comm, n_threads = WorkerCommunicator(), distributed.get_worker().state.nthreads
        self._calls, self._n_calls = comm.calls, 0
        weakref.finalize(self, comm.calls.put, None)
        fit = functools.partial(work, comm, n_threads, *arguments)
        threading.Thread(target=comm.run, args=[fit], name="boostcore worker", daemon=True).start()

    async def exchange(self, broadcasts: bytes, n_earlier_calls: int) -> _Message:
        if n_earlier_calls != self._n_calls:
            raise RuntimeError("Dask has made this actor afresh, on a worker that was restarted.")
        self._n_calls += 1
        reply = concurrent.futures.Future[_Message]()
        self._calls.put((broadcasts, reply))
        return await asyncio.wrap_future(reply)


class ClientCommunicator(Communicator):
    """`actors` are the futures of `WorkerActor`s, by their workers' addresses. Use it in a `with` statement."""

    is_distributed = True

    def __init__(self, client: distributed.Client, actors: Mapping[str, distributed.Future]) -> None:
        self._actors = ActorCalls(client, actors, WorkerActor.exchange.__name__)
        self._broadcasts: list[Any] = []
        self._parts = [collections.deque[Any]() for _ in actors]
        self.n_round_trips = self.n_bytes = 0

    def __enter__(self) -> "ClientCommunicator":
        return self

    def __exit__(self, *exception: object) -> None:
        self._actors.close()

    def broadcast(self, value: Any) -> Any:
        self._broadcasts.append(value)
        return value

    def gather(self, part: Any) -> list[Any]:
        if not all(self._parts):
            self._exchange()
        return [part, *(parts.popleft() for parts in self._parts)]

    def _exchange(self) -> None:
        broadcasts, self._broadcasts = pickle.dumps(self._broadcasts, protocol=5), []
        replies = self._actors.call(broadcasts)
        self.n_round_trips += 1
        for reply, parts in zip(replies, self._parts, strict=True):
            self.n_bytes += len(broadcasts) + len(reply)
            parts.extend(reply.open())
            if isinstance(parts[0], BaseException):  # the worker's fit has failed
                raise parts[0]
