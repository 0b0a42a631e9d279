"""Chooses which features a fit derives.

The families take turns. Each proposes the few candidates that best explain the held-out residuals so far, and keeps
them only if a trial with them has a clearly lower held-out loss. A family that fails leaves no trace, so a search of
only those that were kept finds the same recipes. All of this runs in one process, on a sample of the rows.
"""

import contextlib
import dataclasses
import math
import time
from collections.abc import Sequence

import numpy as np

from boostcore.boosting.auto.effort import EFFORTS, Search
from boostcore.boosting.derive.lots import random_lots
from boostcore.boosting.derive.proposals import Proposals
from boostcore.boosting.derive.roles import InputRoles
from boostcore.boosting.derive.scouts import OutOfTimeError, Scouts, Trial, held_out_masks
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.data.tables.indexing import count, take
from boostcore.derived.recipes import Recipe, dates_with_parts
from boostcore.numerics.random import Purpose, are_drawn, stream_key
from boostcore.schema import MISSING_CODE
from boostcore.training.time_series import periods_along

# With fewer rows, held-out ones could not tell a good feature from a lucky one. But a date has so few parts that four
# years of monthly figures can show them.
MIN_SEARCHED_ROWS, MIN_CALENDAR_ROWS = 200, 48
# By how many standard errors a family must lower the loss.
_MIN_CERTAINTY = 2.0
# Until the scouts beat a constant by so many, the table may be pure noise, and a candidate needs far more evidence.
_CERTAIN_SIGNAL, _CAUTION_WITHOUT_SIGNAL = 3.0, 2.5
# These tell the trees something new. The others only spare them work, which more rows than the sample's may do as well.
INFORMING_FAMILIES = ("calendar", "words")
_MAX_ASKED_GAIN = 0.05
# A table has little noise if the scouts leave less than this fraction of a constant's loss.
_LITTLE_NOISE, _TIMES_LONGER = 0.6, 4
# A column with more categories than this has too few rows of each in a random sample.
_MANY_IDS = 1000
# One that would take more of the sample than this is drawn row by row.
_MAX_SHARE_OF_AN_ID = 0.01


def search_recipes(
    problem: BoostingProblem,
    params: TrainingParameters,
    families: Sequence[str],
    roles: InputRoles,
    deadline: float,
) -> tuple[Recipe, ...]:
    """The problem must have its `learner`. At the deadline, the search ends with what it has."""
    search, rows, comm = EFFORTS[params.effort].search, problem.training, problem.training.comm
    units = problem.units()
    if problem.n_rows > search.n_rows:
        is_sampled = _draw_sample(problem, search.n_rows / problem.n_rows, params.random_state)
        units = None if units is None else units[is_sampled]
        rows = rows.where(is_sampled, problem.n_threads)
        rows = dataclasses.replace(rows, details=rows.details.compact())
    # Numbered afresh, since the sample may have few of very many.
    units = None if units is None else np.unique(rows.shard.gather(units), return_inverse=True)[1]
    sample, kept = problem.holding_out(rows.gathered(), None), list[Recipe]()
    if comm.is_root and (masks := held_out_masks(sample)):
        with contextlib.suppress(OutOfTimeError):
            judge = _Judge(Scouts(sample, params, masks, search, deadline), units, roles, search)
            for family in families:
                scale = 1 if family in INFORMING_FAMILIES else problem.n_rows / sample.n_rows
                for _ in range(search.n_passes):
                    if time.monotonic() > deadline or not judge.try_family(family, search.min_gain * scale):
                        break
                    kept = judge.kept
                if family == "calendar":
                    judge.keep(_parts_for_a_forecast(sample, params, roles, judge, deadline))
                    kept = judge.kept
    return comm.broadcast(tuple(kept))


class _Judge:
    """Holds the recipes that are `kept` so far, and their trial. `units` numbers the sample's groups or copies."""

    def __init__(
        self, scouts: Scouts, units: np.ndarray | None, roles: InputRoles, search: Search, kept: Sequence[Recipe] = ()
    ) -> None:
        self._scouts, self._roles, self._search = scouts, roles, search
        self._units = None if units is None else units[scouts.held_rows]
        self._constant, self._best, self.kept = scouts.constant(), scouts.run(kept), list(kept)

    def try_family(self, family: str, min_gain: float) -> bool:
        """Keep what a family proposes if that takes this fraction off the loss, and return whether it does."""
        scouts, best, min_gain = self._scouts, self._best, min(min_gain, _MAX_ASKED_GAIN)
        if not 0 < best.loss < math.inf:
            return False
        has_signal = _certainty(self._constant, best, self._units) >= _CERTAIN_SIGNAL
        proposals = Proposals(
            scouts,
            self.kept,
            best,
            self._roles,
            self._search,
            caution=1 if has_signal else _CAUTION_WITHOUT_SIGNAL,
            # One candidate's screen shows only a part of what several will give the trees.
            least_evidence=min_gain / 4 * len(scouts.held),
        )
        if not (proposed := proposals.of(family)):
            return False
        trial = scouts.run([*self.kept, *proposed])
        is_certain = _certainty(best, trial, self._units) >= (_MIN_CERTAINTY if has_signal else _CERTAIN_SIGNAL)
        if not (is_certain and trial.loss < (1 - min_gain) * best.loss):
            return False
        if family == "crosses" and not self._lasts(proposed, trial):
            return False
        self.kept, self._best = [*self.kept, *proposed], trial
        return True

    def keep(self, recipes: list[Recipe]) -> None:
        """For any that have earned their place in another trial."""
        if recipes:
            self.kept = [*self.kept, *recipes]
            self._best = self._scouts.run(self.kept)

    @property
    def gains(self) -> np.ndarray:
        return self._best.gains

    def _lasts(self, crosses: list[Recipe], trial: Trial) -> bool:
        """Crosses give trees a head start, but bring noise of their own.

        On a table that has little, trees may catch up and would then be better off without. Longer scouts show that.
        """
        best = self._best
        if not best.was_cut_short or best.loss > _LITTLE_NOISE * self._constant.loss:
            return True
        without, with_them = (self._scouts.run(each, _TIMES_LONGER) for each in (self.kept, [*self.kept, *crosses]))
        return with_them.loss < without.loss * (1 - (1 - trial.loss / best.loss) / _TIMES_LONGER)


def _parts_for_a_forecast(
    sample: BoostingProblem, params: TrainingParameters, roles: InputRoles, first: _Judge, deadline: float
) -> list[Recipe]:
    """Give the parts of dates that the `first` judge left out a second trial, and return those that pass it.

    A held-out row has training rows just before and after it, so the date alone gives away its season, and the month
    seems to add nothing. In a forecast, January would then get the level of the July in which training ended. So these
    scouts see each date and clock as one bin, and hold out whole periods of the date that the trees relied on most.
    """
    search, dates = EFFORTS[params.effort].search, sample.training.details.seconds
    if not (without_parts := sorted(set(dates) - dates_with_parts(first.kept))):
        return []
    date = max(without_parts, key=first.gains.__getitem__)
    rows = sample.training.where(~np.isnan(dates[date]))
    if len(rows) < MIN_CALENDAR_ROWS or (periods := periods_along(date, rows, sample.n_threads)) is None:
        return []
    is_held = random_lots(rows, periods, params.random_state) % 2 == 0
    blind = dataclasses.replace(sample.holding_out(rows, None), last_bins=dict.fromkeys([*dates, *roles.clocks], 1))
    second = _Judge(Scouts(blind, params, [is_held, ~is_held], search, deadline), periods, roles, search, first.kept)
    second.try_family("calendar", search.min_gain)
    return [recipe for recipe in second.kept if recipe.method == "date_part" and recipe not in first.kept]


def _certainty(before: Trial, after: Trial, units: np.ndarray | None) -> float:
    """Return by how many standard errors the loss fell. Each row's fall is its mean gradient times its move."""
    gradients, moves = before.gradients + after.gradients, before.scores - after.scores
    by_output = _within_one(gradients, before.outputs_have_units) * _within_one(moves, before.outputs_have_units)
    if before.outputs_have_units:  # each then counts by its own standard error
        by_output /= np.sqrt((by_output**2).sum(axis=1, keepdims=True)).clip(1e-300)
    falls = by_output.sum(axis=0)
    if units is not None:
        falls = np.bincount(units, falls)
    return float(falls.sum() / math.sqrt((falls**2).sum() or math.inf))


def _within_one(values: np.ndarray, by_output: bool) -> np.ndarray:
    """So that no product of two overflows."""
    largest = np.abs(values).max(axis=1 if by_output else None, keepdims=True)
    return values / np.where(largest > 0, largest, 1.0)


def _draw_sample(problem: BoostingProblem, chance: float, seed: int) -> np.ndarray:
    """Return a mask. A query is drawn whole, and so is an id, whose crosses show only among all of its rows."""
    rows, key = problem.training, stream_key(seed, Purpose.DERIVED, 2)
    if rows.queries is not None:
        return are_drawn(key, rows.queries.astype(np.intp), chance)
    by_row = rows.shard.are_drawn(key, chance)
    if problem.most_categories <= _MANY_IDS:
        return by_row
    features = problem.binning.schema.non_numbers
    codes = rows.columns.column(max(sorted(features), key=lambda at: len(features[at].categories)))
    n_rows = rows.comm.allreduce_sum(count(codes, problem.most_categories + 1, problem.n_threads))
    is_whole = n_rows < _MAX_SHARE_OF_AN_ID * chance * problem.n_rows
    is_whole[MISSING_CODE] = False
    return np.where(take(is_whole, codes), take(are_drawn(key + 1, len(n_rows), chance), codes), by_row)
