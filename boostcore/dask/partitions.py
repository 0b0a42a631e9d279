"""From Dask's arrays and frames to batches on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array
import distributed
import numpy as np

from boostcore.data.batches import Batches, Form, read_batch
from boostcore.data.dataset import Dataset
from boostcore.data.encoding import match_columns
from boostcore.data.tables import SomeColumns, read_table
from boostcore.runtime import team
from boostcore.runtime.share import Share, first_rows
from boostcore.schema import Schema
from boostcore.validators import prefixing_errors


@dataclass(frozen=True)
class Partition:
    """A batch, and its place among all of them."""

    place: int
    batch: tuple[Any, ...]

    def read_by(self, schema: Schema) -> "Partition":
        """Leave out the columns that a model does not use, which may hold anything."""
        table = read_table(self.batch[0])
        if table.n_rows == 0:
            return self
        names = [table.name(position) for position in match_columns(table, schema)]
        names += [name for name in table.names or () if name == schema.offset]
        return Partition(self.place, (SomeColumns(table, names) if table.names else table, *self.batch[1:]))


def row_blocks(collection: Any, name: str) -> list[Any]:
    """Return a delayed object for each run of whole rows."""
    if isinstance(collection, dask.array.Array):
        return list(collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().ravel())
    if not (dask.is_dask_collection(collection) and hasattr(collection, "npartitions")):
        raise TypeError(f"{name} must be a Dask array, frame or series, not a {type(collection).__name__}.")
    return list(collection.to_delayed())


def check_client(client: Any) -> None:
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client, not a {type(client).__name__}.")
    if client.asynchronous:
        raise ValueError("client must wait for its results. Make one without asynchronous=True.")


def compute_partitions(client: distributed.Client, X: Any, **per_row: Any) -> list[distributed.Future]:
    """Start to make a `Partition` of each of X's, with the matching rows of y, the weights and the offset."""
    if not dask.is_dask_collection(per_row["y"]):
        raise TypeError(f"y must be a Dask array or series, not a {type(per_row['y']).__name__}.")
    tables = row_blocks(X, "X")
    batches = zip(tables, *(cut_like(X, len(tables), values, name) for name, values in per_row.items()), strict=True)
    make = dask.delayed(lambda place, *batch: Partition(place, batch))
    return list(client.compute([make(place, *batch) for place, batch in enumerate(batches)]))


def cut_like(X: Any, n_partitions: int, values: Any, name: str) -> list[Any]:
    """Return a part of `values` for each of X's partitions. Only arrays of known length can be cut afresh."""
    if values is None or np.isscalar(values):
        return [values] * n_partitions
    both_arrays = isinstance(X, dask.array.Array) and isinstance(values, dask.array.Array)
    blocks = row_blocks(
        values.rechunk({0: X.chunks[0]}) if both_arrays and X.shape[:1] == values.shape[:1] else values, name
    )
    if len(blocks) != n_partitions:
        raise ValueError(f"X has {n_partitions} partitions but {name} has {len(blocks)}. Cut them at the same rows.")
    return blocks


def place_partitions(client: distributed.Client, partitions: list[distributed.Future]) -> dict[str, list[Any]]:
    """Wait for the partitions, and return those of each worker."""
    with client.as_current():
        distributed.wait(partitions)
    holders, placed = client.who_has(partitions), dict[str, list[Any]]()
    for partition in partitions:
        if partition.status != "finished":
            partition.result()  # raises what went wrong
        placed.setdefault(min(holders[partition.key] or client.nthreads()), []).append(partition)
    return placed


def team_dataset(partitions: Sequence[Partition], offset: str | None, n_threads: int, **options: Any) -> Dataset:
    """Return a member's share of the Dataset of all the team's partitions."""
    partitions = sorted(partitions, key=lambda partition: partition.place)
    forms, sizes = {}, np.zeros((2, len(partitions)), np.intp)
    for i, partition in enumerate(partitions):
        with prefixing_errors(f"In partition {partition.place}"):
            sizes[1, i], given = read_batch(partition.batch, offset)
            if given is not None:
                forms[partition.place], sizes[0, i] = Form.of(given), given.table.n_rows
    form = team.decide(_first_form, forms)
    places = np.array([partition.place for partition in partitions], np.intp)
    firsts = zip(*(first_rows(places, each)[0].tolist() for each in sizes), strict=True)
    batches = Batches(lambda: (partition.batch for partition in partitions), offset, n_threads, form, list(firsts))
    return Dataset._from_passes(batches, Share.of_runs(places, sizes[0]), n_jobs=n_threads, **options)


def _first_form(by_member: list[dict[int, Form]]) -> Form | None:
    forms = dict(sorted(pair for own in by_member for pair in own.items()))
    first = next(iter(forms.values()), None)
    for place, form in forms.items():
        with prefixing_errors(f"In partition {place}"):
            (first or form).positions_in(form)
    return first
