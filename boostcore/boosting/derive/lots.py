"""Keeps a row's own target out of the statistics that it is trained on.

Each training row is dealt into one of ten *lots*, with the rest of its group or its copies. The lots make five folds, and a
row gets a statistic from the other four. Where `cv` runs forward in time the lots are consecutive periods instead, and a row
gets it from the earlier ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from boostcore.data.rows.rows import Rows
from boostcore.numerics.random import Purpose, stream_key, uniforms
from boostcore.training.folds import Fold

N_LOTS, N_FOLDS = 10, 5


@dataclass(frozen=True)
class Folds:
    """`sees` has a row for each fold, and a last for new rows. It says which folds' targets those may learn from."""

    of_row: np.ndarray
    sees: np.ndarray

    @classmethod
    def of(cls, lots: np.ndarray, in_time_order: bool) -> Self:
        if in_time_order:
            return cls(lots, np.tri(N_LOTS + 1, N_LOTS, -1, dtype=bool))
        return cls(lots % N_FOLDS, ~np.eye(N_FOLDS + 1, N_FOLDS, dtype=bool))

    def __len__(self) -> int:
        return self.sees.shape[1]

    def seen_totals(self, by_fold: np.ndarray) -> np.ndarray:
        """Add up along the first axis what each fold sees, and last what new rows do."""
        return np.array([by_fold[is_seen].sum(axis=0) for is_seen in self.sees])


def random_lots(rows: Rows, units: np.ndarray | None, seed: int) -> np.ndarray:
    """`units` numbers the groups or copies of the rows of all processes."""
    key = stream_key(seed, Purpose.DERIVED, 0)
    if units is None:
        return (rows.shard.uniforms(key) * N_LOTS).astype(np.uint8)
    # In turn, so that even a few groups fill every lot.
    distinct, unit_of_row = np.unique(units, return_inverse=True)
    lot_of_unit = np.argsort(np.argsort(uniforms(key, len(distinct)), kind="stable")) % N_LOTS
    return rows.shard.own(lot_of_unit.astype(np.uint8)[unit_of_row])


def lots_in_time(rows: Rows, folds: list[Fold]) -> np.ndarray | None:
    """Return consecutive periods if every fold tests on later rows than it trains on, by a date or by their order."""
    if not folds:
        return None
    for times in [*map(rows.shard.allgather, rows.details.seconds.values()), np.arange(rows.shard.n_rows)]:
        if times.min() < times.max() and all(times[rest].max() <= times[test].min() for rest, test in folds):
            ends = np.sort(times)[np.arange(1, N_LOTS) * len(times) // N_LOTS]
            return rows.shard.own(np.searchsorted(ends, times, side="right").astype(np.uint8))
    return None
