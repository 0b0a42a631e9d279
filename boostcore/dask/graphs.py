"""Puts several Dask collections into one graph, so that a step which they share runs once.

Computed apart, `frame[columns]` and `frame.y` would each run the frame's shuffles and random steps, and get their rows
in different orders.
"""

import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array
import dask.dataframe
import distributed
import pandas as pd
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import Alias, Task
from dask.typing import Key

# Dask tells what a step does only by the name of its tasks. A shuffle may give its rows in any order, and a join that
# needs none gives them in an order that depends on where its input was cut.
_SHUFFLE = re.compile("(p2p|disk|task|simple)shuffle|hashjoinp2p")
_JOIN = re.compile("broadcastjoin|blockwisemerge")


@dataclass(frozen=True)
class RowBlocks:
    """A collection's runs of whole rows, and the shuffles and joins on the way to them.

    `pending` names those that are still to run, and `finished` those behind persisted data.
    """

    parts: list[Any]
    pending: frozenset[str] = frozenset()
    finished: frozenset[str] = frozenset()

    def is_shuffled_apart(self, other: "RowBlocks", *, cut_alike: bool) -> bool:
        """Whether the two may hold their rows in different orders."""
        own, others = self._steps_not_in(other), other._steps_not_in(self)
        if not cut_alike:
            return bool(own or others)
        shuffled = [any(map(_SHUFFLE.search, steps)) for steps in (own, others)]
        # A shuffle on one side alone that leaves the cuts as they were has only made a table to look values up in.
        return all(shuffled) if len(self.parts) > 1 else any(shuffled)

    def _steps_not_in(self, other: "RowBlocks") -> frozenset[str]:
        return (self.pending - other.pending) | (self.finished - other.finished)


def check_collection(collection: Any, name: str) -> None:
    if not isinstance(collection, dask.array.Array | dask.dataframe.DataFrame | dask.dataframe.Series):
        raise TypeError(f"{name} must be a Dask array, frame or series, not a {type(collection).__name__}.")


def in_whole_rows(array: dask.array.Array) -> dask.array.Array:
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def blocks_together(client: distributed.Client, collections: Sequence[Any]) -> list[RowBlocks]:
    """Return each collection's blocks, as delayed objects of one graph."""
    graph, frame_keys = _optimise_together([each for each in collections if not isinstance(each, dask.array.Array)])
    keys = []
    for collection in collections:
        if isinstance(collection, dask.array.Array):
            array = in_whole_rows(collection)
            graph |= _unfused(array.__dask_graph__())
            keys.append(list(dask.core.flatten(array.__dask_keys__())))
        else:
            keys.append(frame_keys.pop(0))
    layer = f"boostcore-blocks-{uuid.uuid4().hex}"
    shared = HighLevelGraph.from_collections(layer, graph)
    blocks = []
    for own_keys in keys:
        needed, _ = cull(graph, own_keys)
        futures = distributed.futures_of(needed)
        with client.as_current():
            distributed.wait(futures)  # The scheduler may not yet have heard of them.
        persisted = [future.key for future in futures]
        finished = client.run_on_scheduler(_reordering_steps_behind, persisted)
        # A persisted frame's keys are aliases, and are named after its last step.
        pending = _reordering_steps(key for key in needed.keys() - persisted if not isinstance(needed[key], Alias))
        blocks.append(RowBlocks([Delayed(key, shared, layer=layer) for key in own_keys], pending, finished))
    return blocks


def _optimise_together(frames: Sequence[Any]) -> tuple[dict[Key, Any], list[list[Key]]]:
    """Return a graph that reads only the columns that some frame needs, and the keys of each frame's partitions in it.

    Dask optimises one expression at a time. So each frame gets a last step of a known name, and one more step, which
    is never computed, takes them all.
    """
    if not frames:
        return {}, []
    names = [f"boostcore-block-{uuid.uuid4().hex}" for _ in frames]
    options = {"meta": pd.Series(dtype=float), "enforce_metadata": False, "clear_divisions": True}
    ends = [frame.map_partitions(_same, token=name, **options) for frame, name in zip(frames, names, strict=True)]
    # Not `concat`, which asks for divisions too early: after `set_index`, that can deadlock a local scheduler.
    whole = ends[0].map_partitions(_same, *ends[1:], align_dataframes=False, **options)
    graph = _unfused(whole.optimize(fuse=False).__dask_graph__())
    return graph, [sorted(key for key in graph if _step_of(key).startswith(name)) for name in names]


def _same(part: Any) -> Any:
    return part


def _unfused(graph: Mapping[Key, Any]) -> dict[Key, Any]:
    """Take fused tasks apart. `to_dask_array` fuses a frame's steps into each array, as a copy that would run anew."""
    tasks = dict(graph)
    for key, task in graph.items():
        if isinstance(task, Task) and task.has_subgraph():
            inner_tasks, last_key, input_keys = task.args[:3]
            # An array's fused tasks may be a template, whose keys are the same for every block.
            if set(input_keys) == task.dependencies and all(isinstance(each, tuple) for each in inner_tasks):
                tasks |= {key: Alias(key, last_key)} | _unfused(inner_tasks)
    return tasks


def _reordering_steps_behind(keys: list[Key], dask_scheduler: distributed.Scheduler) -> frozenset[str]:
    """The scheduler remembers how persisted data was made, in case it has to be made again."""
    unvisited, seen = {dask_scheduler.tasks[key] for key in keys if key in dask_scheduler.tasks}, set()
    while unvisited:
        seen.add(task := unvisited.pop())
        unvisited |= task.dependencies - seen
    return _reordering_steps(task.key for task in seen)


def _reordering_steps(keys: Iterable[Key]) -> frozenset[str]:
    return frozenset(step for step in set(map(_step_of, keys)) if _SHUFFLE.search(step) or _JOIN.search(step))


def _step_of(key: Key) -> str:
    return str(key[0] if isinstance(key, tuple) else key)
