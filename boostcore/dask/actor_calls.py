"""Calls one actor on each worker, many times over, and notices when a worker is lost.

A fit waits for a dozen calls a tree. So the calls are the messages that a `distributed.Actor` would send, but written
to connections that stay open, which spares each a task, a future and a visit to the client's pool.
"""

import asyncio
import concurrent.futures
from collections.abc import Mapping
from typing import Any

import distributed
from distributed.comm import Comm, connect
from distributed.protocol import to_serialize

_POLL_SECONDS = 0.5
_MAX_INLINE_BYTES = 2**16


class WorkerLostError(RuntimeError):
    """A worker went away, and its rows with it."""


class ActorCalls:
    """`actors` are futures, by their workers' addresses. The method takes bytes and the number of earlier calls."""

    def __init__(self, client: distributed.Client, actors: Mapping[str, distributed.Future], method: str) -> None:
        self._client, self._actors, self._method = client, actors, method
        self._loop = client.loop.asyncio_loop  # type: ignore[union-attr]
        self._connections: list[Comm] = []
        self.n_calls = 0

    def call(self, argument: bytes) -> list[Any]:
        """Return every actor's result."""
        replies = asyncio.run_coroutine_threadsafe(self._call(argument), self._loop)
        try:
            # Dask would wait for ever for a lost worker to come back.
            while not concurrent.futures.wait([replies], _POLL_SECONDS).done:
                if self._actors.keys() - self._client.nthreads().keys():
                    raise WorkerLostError
        finally:
            replies.cancel()
        self.n_calls += 1
        return replies.result()

    def close(self) -> None:
        """Drop the actors, and all that they hold."""
        for connection in self._connections:
            self._loop.call_soon_threadsafe(connection.abort)
        self._client.cancel(list(self._actors.values()))

    async def _call(self, argument: bytes) -> list[Any]:
        if self.n_calls == 0:
            with self._client.as_current():
                await asyncio.gather(*self._actors.values())
        packed = argument if len(argument) <= _MAX_INLINE_BYTES else to_serialize(argument)
        message = {"op": "actor_execute", "function": self._method, "args": [packed, self.n_calls]}
        messages = {address: message | {"actor": actor.key} for address, actor in self._actors.items()}
        send = self._send_directly if self._reaches_workers() else self._send_through_scheduler
        try:
            replies = await send(messages)
        except Exception as error:  # the scheduler gives no type to the error of a restarted worker
            raise WorkerLostError from error
        for reply in replies:
            if reply["status"] != "OK":
                raise WorkerLostError(reply.get("exception_text") or reply["exception"])
        return [reply["result"] for reply in replies]

    def _reaches_workers(self) -> bool:
        told = self._client.direct_to_workers
        return isinstance(self._client.cluster, distributed.LocalCluster) if told is None else bool(told)

    async def _send_directly(self, messages: dict[str, Any]) -> list[Any]:
        for address in list(messages)[len(self._connections) :]:
            self._connections.append(await connect(address, **self._client.connection_args))
            # The messages are pickled already, so weighing each for another thread to pickle would be wasted.
            self._connections[-1].allow_offload = False
        for connection, message in zip(self._connections, messages.values(), strict=True):
            await connection.write(message)
        return [await connection.read() for connection in self._connections]

    async def _send_through_scheduler(self, messages: dict[str, Any]) -> list[Any]:
        proxy = self._client.scheduler.proxy
        return await asyncio.gather(*(proxy(worker=address, msg=message) for address, message in messages.items()))
