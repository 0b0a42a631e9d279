"""Keeps a row's own target out of the statistics that it is trained on.

Each training row is dealt into one of ten *lots*, with the rest of its group or its copies. The lots make five folds,
and a row gets a statistic from the other four. Where `cv` runs forward in time the lots are consecutive periods
instead, and a row gets it from the earlier ones.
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


@dataclass(frozen=True)
class Timeline:
    """What the folds of `cv` run forward by: the feature `date`, or if that is None the order of the rows.

    Folds of a panel cut through its groups, and then so may the lots. Otherwise it `keeps_groups` whole.
    """

    date: int | None
    keeps_groups: bool

    @classmethod
    def of(cls, rows: Rows, folds: list[Fold], groups: np.ndarray | None) -> Self | None:
        """Return one if every fold tests on later rows than it trains on."""
        for date in [*rows.details.seconds, None] if folds else []:
            if _run_forward(folds, _times(rows, date)):
                is_cut = groups is None or any(np.isin(groups[test], groups[rest]).any() for rest, test in folds)
                return cls(date, keeps_groups=not is_cut)
        return None

    def lots(self, rows: Rows, units: np.ndarray | None) -> np.ndarray:
        """Return consecutive periods. A unit goes where its first row does, and a row without a date in the last."""
        times = _times(rows, self.date)
        if units is not None:
            np.fmin.at(starts := np.full(units.max() + 1, np.inf), units, times)
            times = starts[units]
        known = np.sort(times[np.isfinite(times)])
        ends = known[np.arange(1, N_LOTS) * len(known) // N_LOTS] if len(known) else known
        return rows.shard.own(np.searchsorted(ends, times, side="right").astype(np.uint8))


def _times(rows: Rows, date: int | None) -> np.ndarray:
    """They cover the rows of all processes."""
    return np.arange(float(rows.shard.n_rows)) if date is None else rows.shard.allgather(rows.details.seconds[date])


def _run_forward(folds: list[Fold], times: np.ndarray) -> bool:
    """Missing times are passed over. But if most were missing, the few others could be in order by chance."""
    first, last = np.fmin.reduce, np.fmax.reduce
    is_timeline = np.isnan(times).mean() < 0.5 and first(times) < last(times)
    return bool(is_timeline) and all(last(times[rest]) <= first(times[test]) for rest, test in folds)
