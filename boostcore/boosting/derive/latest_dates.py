"""Widens the last bin of a date that a fit is to forecast from.

Trees give every later date the level of the last bin. Bins shrink towards a column's ends, so that would be the level
of the last hours, with their weather or their holiday. The calendar family does this, even where it derives nothing.
"""

import numpy as np

from boostcore.boosting.derive.lots import Timeline
from boostcore.boosting.problem import BoostingProblem
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.indexing import count
from boostcore.derived.recipes import dates_with_parts
from boostcore.training.time_series import ordering_dates

# Two weeks have each weekday twice, and leave a monthly figure its own bin, which follows a trend best.
_LAST_SECONDS = 14 * 86_400
# A short series cannot spare two weeks, but only this part of its rows.
_PART_OF_THE_ROWS = 0.02
# Fewer rows than these would still be luck, unless the series is so tiny that they are more than an eighth of it.
_FEWEST_ROWS = 7


def last_bins(problem: BoostingProblem, timeline: Timeline | None) -> dict[int, int]:
    """Return, for each date that tells the time, the bin that is to take in any later ones.

    Those are the dates that the rows or the folds run along, and those whose parts are derived.
    """
    rows, thresholds = problem.training, problem.binning.thresholds
    dates = {*ordering_dates(rows), *dates_with_parts(problem.recipes)}
    if timeline is not None and timeline.date is not None:
        dates.add(timeline.date)
    found = {at: _last_bin(rows, at, thresholds[at]) for at in sorted(dates)}
    return {at: last for at, last in found.items() if last <= len(thresholds[at])}


def _last_bin(rows: Rows, date: int, thresholds: np.ndarray) -> int:
    rows_up_to = np.cumsum(rows.comm.allreduce_sum(count(rows.columns.column(date), len(thresholds) + 2))[1:])
    n_rows = rows_up_to[-1]
    n_pooled = max(_PART_OF_THE_ROWS * n_rows, min(_FEWEST_ROWS, n_rows // 8))
    can_go = thresholds[n_rows - rows_up_to[:-1] < n_pooled]
    if not len(can_go):
        return len(thresholds) + 1
    # A date that lies further ahead than the whole series is long is a placeholder, such as the year 9999.
    seconds, limit = rows.details.seconds[date], can_go[0] + (can_go[0] - thresholds[0])
    latest = rows.comm.allreduce_max(seconds.max(where=seconds <= limit, initial=-np.inf))
    return len(thresholds) + 1 - int(np.count_nonzero(can_go > latest - _LAST_SECONDS))
