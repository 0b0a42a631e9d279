"""Recognises a *time series*: rows that come in the order of a date, and so are taken to be for a forecast.

Neighbours in time share their luck, such as a day's weather. If single rows were held out, a fit would be rewarded for
learning which days were stormy, and that says nothing of days to come. So whole *periods* are held out.
"""

import numpy as np

from boostcore.data.rows.rows import Rows
from boostcore.data.tables.indexing import count, take

_SURVEYED_ROWS = 2**13
# In the rows' order, a clock moves this many times as often one way as the other. In a panel it also starts again.
_MIN_STEADINESS = 4
# Many periods, so that those held out lie all through the series. The latest alone would judge by one season or one
# change of level, and choose too few rounds.
_N_PERIODS = 50
# A date with so few values, or so often missing, cannot divide the rows into even folds.
_LARGEST_PERIOD = 0.1
_N_BINS = 256


def in_order(rows: Rows, ordered: list[int]) -> list[int]:
    """Return those of some inputs whose bins keep rising, or keep falling, through the first rows."""
    if not ordered:
        return []
    own, shard = rows.shard.take(np.arange(min(rows.shard.n_rows, _SURVEYED_ROWS)))
    first_rows, found = rows.columns.take(own), []
    by_input = shard.allgather(np.array([first_rows.column(at) for at in ordered], np.int16))
    for at, bins in zip(ordered, by_input, strict=True):
        moves = np.diff(bins[bins > 0])
        fewer, more = sorted([np.count_nonzero(moves > 0), np.count_nonzero(moves < 0)])
        found += [at] * bool(more >= _MIN_STEADINESS * fewer)
    return found


def ordering_dates(rows: Rows) -> list[int]:
    """Return the dates that the rows are a time series of."""
    return in_order(rows, list(rows.details.seconds))


def periods_of(rows: Rows, n_threads: int) -> np.ndarray | None:
    """Return each row's period, if the rows are a time series."""
    for date in ordering_dates(rows):
        if (periods := periods_along(date, rows, n_threads)) is not None:
            return periods
    return None


def periods_along(date: int, rows: Rows, n_threads: int) -> np.ndarray | None:
    """Return each row's period, if a date can divide them evenly. A period has whole bins, so copies share theirs."""
    bins = rows.columns.column(date)
    rows_in_bin = rows.comm.allreduce_sum(count(bins, _N_BINS, n_threads))
    period_of_bin = (np.cumsum(rows_in_bin) - rows_in_bin) * _N_PERIODS // rows.shard.n_rows
    is_even = np.bincount(period_of_bin, rows_in_bin).max() <= _LARGEST_PERIOD * rows.shard.n_rows
    return take(period_of_bin, bins, n_threads) if is_even else None
