"""Works with a cluster that adds and retires workers by their load."""

import contextlib
import uuid
from collections.abc import Iterator
from typing import Any

import distributed
from dask.typing import Key
from distributed.scheduler import WorkerState


class _KeepHolders(distributed.SchedulerPlugin):
    """Once the keys are gone this does nothing, so a client that dies in a fit keeps no worker alive."""

    def __init__(self, keys: list[Key]) -> None:
        self._keys = keys

    def valid_workers_downscaling(
        self, scheduler: distributed.Scheduler, workers: list[WorkerState]
    ) -> list[WorkerState]:
        tasks = [scheduler.tasks[key] for key in self._keys if key in scheduler.tasks]
        needed = {worker for task in tasks for worker in task.who_has or [task.processing_on]}
        return [worker for worker in workers if worker not in needed]


@contextlib.contextmanager
def keeping_holders(client: distributed.Client, keys: list[Key]) -> Iterator[None]:
    """Keep the workers that hold these keys from being retired. A fit runs outside Dask's tasks, so they look idle."""
    name = f"boostcore-{uuid.uuid4().hex}"
    client.register_plugin(_KeepHolders(keys), name=name)
    try:
        yield
    finally:
        client.unregister_scheduler_plugin(name)


def send(client: distributed.Client, value: Any) -> distributed.Future:
    """Put a value on a worker. A cluster that has shrunk to none starts one for a task, but not for data."""
    if not client.nthreads():
        client.submit(int, pure=False).result()
    return client.scatter([value], hash=False)[0]
