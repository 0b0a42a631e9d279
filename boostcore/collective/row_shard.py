"""Which of a fit's rows one process holds. Rows are numbered as they would be in one table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.numerics.random import are_drawn, uniforms, uniforms_at


@dataclass(frozen=True, eq=False)
class RowShard:
    """Of `n_rows` in all, this process holds the ascending `global_rows`, or all of them if that is None.

    `comm` reaches the processes that hold the others.
    """

    n_rows: int
    global_rows: np.ndarray | None = None
    comm: Communicator = LOCAL

    @classmethod
    def of_runs(cls, places: np.ndarray, lengths: np.ndarray, comm: Communicator) -> RowShard:
        """Number the rows of this process's runs, which lie among the others' in the order of their `places`."""
        firsts, n_rows = first_rows(places, lengths, comm)
        own_firsts = np.cumsum(lengths) - lengths
        return cls(n_rows, np.repeat(firsts - own_firsts, lengths) + np.arange(lengths.sum()), comm)

    def uniforms(self, key: int) -> np.ndarray:
        """Return the draw of each of this process's rows from a stream."""
        return uniforms(key, self.n_rows) if self.global_rows is None else uniforms_at(key, self.global_rows)

    def are_drawn(self, key: int, chance: float) -> np.ndarray:
        """Return whether each of those draws is below `chance`."""
        return are_drawn(key, self.n_rows if self.global_rows is None else self.global_rows, chance)

    def take(self, chosen: np.ndarray) -> tuple[np.ndarray, RowShard]:
        """Given some global rows, return this process's own among them, and its shard of the result."""
        if self.global_rows is None:
            return chosen, RowShard(len(chosen))
        is_own = np.isin(chosen, self.global_rows)
        own = np.searchsorted(self.global_rows, chosen[is_own])
        return own, RowShard(len(chosen), np.flatnonzero(is_own), self.comm)

    def where(self, mask: np.ndarray) -> tuple[np.ndarray, RowShard]:
        """The same for a mask, which each process gives for its own rows."""
        own = np.flatnonzero(mask)
        if self.global_rows is None:
            return own, RowShard(len(own))
        run_starts = np.flatnonzero(np.diff(self.global_rows, prepend=-2) != 1)
        lengths = np.diff(np.searchsorted(own, run_starts), append=len(own))
        return own, RowShard.of_runs(self.global_rows[run_starts], lengths, self.comm)

    def own(self, per_row: np.ndarray) -> np.ndarray:
        """Return this process's part of a vector that covers the rows of all."""
        return per_row if self.global_rows is None else per_row[self.global_rows]

    def gather(self, per_row: np.ndarray) -> np.ndarray:
        """Return to the root the entries of all the rows, along the last axis. The others keep their own."""
        if self.global_rows is None or not (parts := self.comm.gather((self.global_rows, per_row))):
            return per_row
        gathered = np.empty((*per_row.shape[:-1], self.n_rows), per_row.dtype)
        for rows, values in parts:
            gathered[..., rows] = values
        return gathered

    def allgather(self, per_row: np.ndarray) -> np.ndarray:
        """Return the entries of all the rows to every process."""
        return self.comm.broadcast(self.gather(per_row))


def first_rows(places: np.ndarray, lengths: np.ndarray, comm: Communicator) -> tuple[np.ndarray, int]:
    """Return the global row at which each of this process's runs starts, and how many rows there are in all."""
    all_places, all_lengths = comm.allreduce(np.hstack, np.array([places, lengths], np.intp))
    order = np.argsort(all_places)
    firsts = np.cumsum(all_lengths[order]) - all_lengths[order]
    return firsts[np.searchsorted(all_places[order], places)], int(all_lengths.sum())
