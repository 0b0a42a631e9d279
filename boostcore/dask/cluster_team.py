"""A team whose leader is the client, and whose other members are actors on Dask's workers.

Each member runs its fit on a thread of its own, until it needs an announcement that it has not had. The leader keeps
its announcements until it needs a report. One call of an actor then carries all of the former, and returns all of the
latter, so a round trip is spent only where one side really waits for the other.
"""

import asyncio
import collections
import concurrent.futures
import pickle
import queue
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle
import distributed

from boostcore.runtime.team import Team, joining

_POLL_SECONDS = 0.5


class WorkerLostError(RuntimeError):
    """A worker went away, and its rows with it."""


@dataclass(frozen=True)
class _Failure:
    error: BaseException


class _Dismissed(BaseException):
    """Ends a member's fit once nobody can call its actor."""


class _Member(Team):
    leads = False

    def __init__(self) -> None:
        # The leader's announcements, each lot with a future for the reply.
        self.calls: queue.SimpleQueue[tuple[bytes, concurrent.futures.Future[bytes]] | None] = queue.SimpleQueue()
        self._unread: collections.deque[Any] = collections.deque()
        self._reports: list[Any] = []

    def run(self, work: Callable[[], Any]) -> None:
        try:
            self._take_call()
            with joining(self):
                work()
            raise RuntimeError("A worker finished its fit before the client did.")
        except _Dismissed:
            pass
        except BaseException as error:
            self._reply.set_result(_pickled_failure(error))

    def report(self, part: Any) -> list[Any]:
        self._reports.append(part)
        return []

    def announce(self, value: Any) -> Any:
        while not self._unread:
            self._reply.set_result(pickle.dumps(self._reports, protocol=5))
            self._reports.clear()
            self._take_call()
        return self._unread.popleft()

    def _take_call(self) -> None:
        if (call := self.calls.get()) is None:
            raise _Dismissed
        self._reply = call[1]
        self._reply.set_running_or_notify_cancel()
        self._unread.extend(pickle.loads(call[0]))


def _pickled_failure(error: BaseException) -> bytes:
    try:
        pickle.loads(pickled := cloudpickle.dumps([_Failure(error)]))
    except Exception:  # a user's own exception need not survive pickling
        pickled = pickle.dumps([_Failure(RuntimeError(f"A worker's fit failed with {error!r}."))])
    return bytes(pickled)


class MemberActor:
    """Holds one worker's partitions and pages. Its thread knows nothing of it, and ends when Dask drops it."""

    def __init__(self, work: Callable[..., Any], *arguments: Any) -> None:
        member, n_threads = _Member(), distributed.get_worker().state.nthreads
        self._calls = member.calls
        weakref.finalize(self, member.calls.put, None)
        threading.Thread(target=member.run, args=[lambda: work(n_threads, *arguments)], daemon=True).start()

    async def exchange(self, announcements: bytes) -> bytes:
        reply = concurrent.futures.Future[bytes]()
        self._calls.put((announcements, reply))
        return await asyncio.wrap_future(reply)

    async def dismiss(self) -> None:
        self._calls.put(None)


class Leader(Team):
    """`actors` are the futures of `MemberActor`s, by their workers' addresses."""

    def __init__(self, client: distributed.Client, actors: Mapping[str, distributed.Future]) -> None:
        self._client, self._futures = client, actors
        self._announcements: list[Any] = []
        self._reports = [collections.deque[Any]() for _ in actors]
        self._actors: list[distributed.Actor] = []
        self.n_round_trips = self.n_bytes = 0

    def announce(self, value: Any) -> Any:
        self._announcements.append(value)
        return value

    def report(self, part: Any) -> list[Any]:
        if not all(self._reports):
            self._exchange()
        return [part, *(reports.popleft() for reports in self._reports)]

    def close(self) -> None:
        """Free the workers' pages."""
        for actor, future in zip(self._actors, self._futures.values(), strict=False):
            if future.status == "finished":
                actor.dismiss()
        self._actors.clear()
        self._client.cancel(list(self._futures.values()))

    def _exchange(self) -> None:
        if not self._actors:
            with self._client.as_current():
                self._actors = [self._wait_for(future, address) for address, future in self._futures.items()]
        announcements, self._announcements = pickle.dumps(self._announcements, protocol=5), []
        calls = [actor.exchange(announcements) for actor in self._actors]
        self.n_round_trips += 1
        for address, call, reports in zip(self._futures, calls, self._reports, strict=True):
            try:
                reply = self._wait_for(call, address)
            except (OSError, ValueError, RuntimeError, concurrent.futures.CancelledError) as error:
                raise WorkerLostError(f"The worker {address} was lost.") from error
            self.n_bytes += len(announcements) + len(reply)
            reports.extend(pickle.loads(reply))
            if isinstance(reports[0], _Failure):
                raise reports[0].error

    def _wait_for(self, future: Any, address: str) -> Any:
        """Dask would wait for ever for a lost worker to come back."""
        while True:
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                if address not in self._client.nthreads():
                    raise WorkerLostError(f"The worker {address} was lost.") from None
