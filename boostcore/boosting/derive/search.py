"""Chooses which features a fit derives.

The families take turns. Each proposes the few candidates that best explain the held-out residuals so far, and keeps them
only if a trial with them has a clearly lower held-out loss. A family that fails leaves no trace, so a search of only those
that were kept finds the same recipes. All of this runs in one process, on a sample of the rows.
"""

import dataclasses
import math
import time
from collections.abc import Collection, Sequence

import numpy as np

from boostcore.boosting.auto.effort import EFFORTS, Search
from boostcore.boosting.derive.proposals import Proposals
from boostcore.boosting.derive.scouts import Scouts, Trial, held_out_masks
from boostcore.boosting.derive.source import Source
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.data.tables.indexing import count, take
from boostcore.derived.recipes import Recipe
from boostcore.metrics.metrics import make_metric
from boostcore.numerics.random import Purpose, are_drawn, stream_key
from boostcore.schema import MISSING_CODE
from boostcore.trees.core.constraints import Constraints

# By how many standard errors a family must lower the loss.
_MIN_CERTAINTY = 2.0
# The scouts of a table this sure to hold a signal need not fear finding one in pure noise.
_CERTAIN_SIGNAL = 3.0
# These tell the trees something new. The others only spare them work, which more rows than the sample's may do as well.
_INFORMING_FAMILIES = ("calendar", "words")
_MAX_ASKED_GAIN = 0.05
# A column with more categories than this has too few rows of each in a random sample.
_MANY_IDS = 1000
LOG = None


def search_recipes(
    problem: BoostingProblem,
    params: TrainingParameters,
    families: Sequence[str],
    free_text: Collection[int],
    deadline: float,
) -> tuple[Recipe, ...]:
    """The problem must have its `learner`. No family begins after the deadline."""
    search, rows, comm = EFFORTS[params.effort].search, problem.training, problem.training.comm
    units = problem.copies() if problem.groups is None else problem.groups
    if problem.n_rows > search.n_rows:
        is_sampled = _draw_sample(problem, search.n_rows / problem.n_rows, params.random_state)
        units = None if units is None else units[rows.shard.allgather(is_sampled)]
        rows = rows.where(is_sampled, problem.n_threads)
    sample = problem.holding_out(rows.gathered(), None)
    found = None
    if comm.is_root:
        found = _search(sample, units, problem.n_rows, params, families, free_text, search, deadline)
    return comm.broadcast(found or ())


def _search(
    sample: BoostingProblem,
    units: np.ndarray | None,
    n_rows: int,
    params: TrainingParameters,
    families: Sequence[str],
    free_text: Collection[int],
    search: Search,
    deadline: float,
) -> tuple[Recipe, ...]:
    assert sample.learner is not None and sample.training.lots is not None
    setting, classes = sample.learner.setting, sample.task.classes
    if not held_out_masks(sample.training.lots, setting.in_time_order, search.n_scouts):
        return ()
    params = dataclasses.replace(params, **sample.loss_parameters)
    metric = make_metric(params.loss, sample.loss, None if classes is None else len(classes), params)
    scouts = Scouts(sample, params, metric, search)
    source, units = (
        Source(scouts.held, setting, 1, with_target=False),
        None if units is None else units[scouts.held_rows],
    )
    constraints = Constraints.of_stated(params.monotonic_cst, params.interaction_cst, sample.binning.schema)
    constant, kept, best = scouts.constant(), list[Recipe](), scouts.run([])
    for family in families:
        scale = 1 if family in _INFORMING_FAMILIES else n_rows / sample.n_rows
        min_gain = min(search.min_gain * scale, _MAX_ASKED_GAIN)
        for _ in range(search.n_passes):
            if time.monotonic() > deadline or not 0 < best.loss < math.inf:
                return tuple(kept)
            has_signal = _certainty(constant, best, units) >= _CERTAIN_SIGNAL
            caution, least_evidence = 1 if has_signal else 2.5, min_gain / 4 * len(scouts.held)
            proposals = Proposals(
                source, scouts, kept, best, constraints, free_text, search, caution, least_evidence, sample.n_threads
            )
            t0 = time.time()
            proposed = getattr(proposals, family)()
            if LOG:
                LOG(family, time.time() - t0, 0)
            if not proposed:
                break
            t0 = time.time()
            trial = scouts.run([*kept, *proposed])
            if LOG:
                LOG(family, time.time() - t0, len(proposed), trial.loss / best.loss, _certainty(best, trial, units))
            is_certain = _certainty(best, trial, units) >= (_MIN_CERTAINTY if has_signal else _CERTAIN_SIGNAL)
            if not (is_certain and trial.loss < (1 - min_gain) * best.loss):
                break
            kept, best = [*kept, *proposed], trial
    return tuple(kept)


def _certainty(before: Trial, after: Trial, units: np.ndarray | None) -> float:
    """Return by how many standard errors the loss fell. Each row's fall is its mean gradient times its move."""
    gradients, moves = before.gradients + after.gradients, before.scores - after.scores
    falls = (gradients / (np.abs(gradients).max() or 1.0) * (moves / (np.abs(moves).max() or 1.0))).sum(axis=0)
    if units is not None:
        falls = np.bincount(units, falls)
    return float(falls.sum() / math.sqrt((falls**2).sum() or math.inf))


def _draw_sample(problem: BoostingProblem, chance: float, seed: int) -> np.ndarray:
    """Return a mask of the rows. A query is drawn whole, and so is an id, whose crosses show only among all its rows."""
    rows, key = problem.training, stream_key(seed, Purpose.DERIVED, 2)
    if rows.queries is not None:
        return are_drawn(key, rows.queries.astype(np.intp), chance)
    by_row = rows.shard.are_drawn(key, chance)
    if problem.most_categories <= _MANY_IDS:
        return by_row
    features = problem.binning.schema.non_numbers
    codes = rows.columns.column(max(sorted(features), key=lambda at: len(features[at].categories)))
    n_rows = rows.comm.allreduce_sum(count(codes, problem.most_categories + 1, problem.n_threads))
    # A frequent id could fill the sample by itself.
    is_whole = n_rows < chance * problem.n_rows / _MANY_IDS * 10
    is_whole[MISSING_CODE] = False
    return np.where(take(is_whole, codes), take(are_drawn(key + 1, len(n_rows), chance), codes), by_row)
