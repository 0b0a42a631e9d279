"""Widens the last bin of a date that a fit is to forecast from.

Trees give every later date the level of the last bin. Bins shrink towards a column's ends, so that would be the level
of the last hours, with their weather or their holiday. The calendar family does this, even where it derives nothing.
"""

import numpy as np

from boostcore.boosting.derive.lots import Timeline
from boostcore.boosting.problem import BoostingProblem
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.indexing import count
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
    dates = {*ordering_dates(rows), *(recipe.inputs[0] for recipe in problem.recipes if recipe.method == "date_part")}
    if timeline is not None and timeline.date is not None:
        dates.add(timeline.date)
    found = {at: _last_bin(rows, at, thresholds[at]) for at in sorted(dates)}
    return {at: last for at, last in found.items() if last <= len(thresholds[at])}


def _last_bin(rows: Rows, date: int, thresholds: np.ndarray) -> int:
    latest = rows.comm.allreduce_max(np.fmax.reduce(rows.details.seconds[date], initial=-np.inf))
    rows_up_to = np.cumsum(rows.comm.allreduce_sum(count(rows.columns.column(date), len(thresholds) + 2))[1:])
    n_rows = rows_up_to[-1]
    n_pooled = max(_PART_OF_THE_ROWS * n_rows, min(_FEWEST_ROWS, n_rows // 8))
    is_late = (thresholds > latest - _LAST_SECONDS) & (n_rows - rows_up_to[:-1] < n_pooled)
    return int(np.count_nonzero(~is_late)) + 1
