"""Settles `derived_features`: prepares a problem's rows for them, and gives it its recipes."""

import dataclasses
import time
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from boostcore.boosting.auto.effort import EFFORTS
from boostcore.boosting.auto.rules import count_seeds, is_sparse
from boostcore.boosting.derive.latest_dates import last_bins
from boostcore.boosting.derive.learner import FeatureLearner
from boostcore.boosting.derive.lots import N_FOLDS, Timeline, random_lots
from boostcore.boosting.derive.roles import InputRoles
from boostcore.boosting.derive.search import INFORMING_FAMILIES, MIN_CALENDAR_ROWS, MIN_SEARCHED_ROWS, search_recipes
from boostcore.boosting.derive.source import Setting, Source, has_details_for
from boostcore.boosting.parameters import FitInputs, TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.collective.distinct import Distinct, count_distinct
from boostcore.data.rows.details import Texts
from boostcore.data.rows.rows import Rows
from boostcore.data.text.words import Vocabulary, shared_words
from boostcore.derived.recipes import FAMILIES, Recipe
from boostcore.model.model import parts_of
from boostcore.numerics.random import Purpose, stream_key
from boostcore.training.folds import folds_of

_VOCABULARY_ROWS = 2**16


def plan_features(problem: BoostingProblem, params: TrainingParameters, inputs: FitInputs) -> BoostingProblem:
    """Return the problem with its recipes, and with the last bins of its dates."""
    if not (families := _families(problem, params)):
        return problem
    timeline = inputs.timeline or Timeline.of(problem.training, folds_of(problem.folds), problem.groups)
    problem = _with_recipes(problem, params, families, timeline, inputs.deadline(params.max_time))
    return dataclasses.replace(problem, last_bins=last_bins(problem, timeline)) if "calendar" in families else problem


def _with_recipes(
    problem: BoostingProblem,
    params: TrainingParameters,
    families: Sequence[str],
    timeline: Timeline | None,
    deadline: float,
) -> BoostingProblem:
    """A fit that goes on from a model has that model's, learnt again."""
    if problem.earlier is not None:
        inherited = [each for each in parts_of(problem.earlier).predictor.derivation.recipes if each.family in families]
        if not inherited:
            return problem
        problem = _prepared(problem, params, families, timeline)
        return dataclasses.replace(problem, recipes=tuple(each for each in inherited if _can_learn(each, problem)))
    if problem.n_rows < MIN_SEARCHED_ROWS:
        families = [family for family in families if family == "calendar" and problem.n_rows >= MIN_CALENDAR_ROWS]
    if not _is_worth_searching(problem, families):
        return problem
    prepared = _prepared(problem, params, families, timeline)
    now, n_seeds = time.monotonic(), count_seeds(params, problem)
    assert prepared.learner is not None
    roles = InputRoles.of(
        Source(prepared.training, prepared.learner.setting, 1, with_target=False), problem.training.details
    )

    def search(seed: int) -> tuple[Recipe, ...]:
        """Further seeds hold out other rows, and so choose otherwise where the evidence is close."""
        own_params = dataclasses.replace(params, random_state=(params.random_state + seed) % 2**64)
        rows = prepared.training
        if seed:
            rows = dataclasses.replace(rows, lots=_lots(problem, timeline, own_params.random_state))
        own_deadline = now + (deadline - now) / 4 * (seed + 1) / n_seeds
        return search_recipes(dataclasses.replace(prepared, training=rows), own_params, families, roles, own_deadline)

    recipes = _pooled([search(seed) for seed in range(n_seeds)])
    return dataclasses.replace(prepared, recipes=recipes) if recipes else problem


def _pooled(by_seed: list[tuple[Recipe, ...]]) -> tuple[Recipe, ...]:
    """Each seed keeps to its own recipes, since fits that differ gain more from being averaged.

    But all get those that tell the trees something new. One without the month would spoil a forecast.
    """
    pooled: dict[Hashable, tuple[Recipe, set[int]]] = {}
    for seed, own in enumerate(by_seed):
        for recipe in own:
            # A projection lists its inputs by their use to the scouts, but is the same in any order.
            keys = frozenset(recipe.keys) if recipe.family == "projections" else recipe.keys
            _, users = pooled.setdefault((recipe.method, keys, recipe.output), (recipe, set()))
            users.update(range(len(by_seed)) if recipe.family in INFORMING_FAMILIES else [seed])
    return tuple(
        recipe._replace(withheld_from=tuple(seed for seed in range(len(by_seed)) if seed not in users))
        for recipe, users in pooled.values()
    )


def families_of(problem: BoostingProblem) -> list[str] | bool:
    """Return what "auto" came to: the families with which a fit would plan the same again."""
    used = {recipe.family for recipe in problem.recipes} | ({"calendar"} if problem.last_bins else set())
    return [family for family in FAMILIES if family in used] or False


def _families(problem: BoostingProblem, params: TrainingParameters) -> Sequence[str]:
    if problem.earlier is not None and problem.loss.is_custom:  # the list is then the earlier model's
        return ()
    if params.derived_features != "auto":
        if params.derived_features and problem.loss.is_custom:
            raise ValueError("derived_features needs a built-in loss, by which to judge them. Leave it out.")
        return params.derived_features or ()
    # Line search is the textbook's method, and stumps are asked for as a model with no interactions.
    is_plain = params.leaf_update == "line_search" or params.max_depth == 1 or params.max_leaf_nodes == 2
    return () if is_plain or problem.loss.is_custom else EFFORTS[params.effort].search.families


def _can_learn(recipe: Recipe, problem: BoostingProblem) -> bool:
    """An empty column's kind is only a guess, and the model will read it as the earlier rows had it."""
    schema = problem.binning.schema
    is_filled = not any(schema.features[at].was_empty for at in recipe.inputs)
    return is_filled and recipe.suits(schema) and has_details_for(recipe, problem.training)


def _is_worth_searching(problem: BoostingProblem, families: Sequence[str]) -> bool:
    details = problem.training.details
    has_material = {"calendar": bool(details.seconds), "words": bool(details.texts)}
    if not any(has_material.get(family, True) for family in families):
        return False
    has_few_groups = problem.groups is not None and count_distinct(problem.groups, problem.training.comm) < N_FOLDS
    return not (has_few_groups or is_sparse(problem))


def _prepared(
    problem: BoostingProblem, params: TrainingParameters, families: Sequence[str], timeline: Timeline | None
) -> BoostingProblem:
    """Deal the rows into lots, and find the words of their texts."""
    rows, copies, lots = problem.training, problem.copies(), _lots(problem, timeline, params.random_state)
    is_original = None if copies is None else Distinct(copies, rows.comm).are_first(rows.shard)
    rows = dataclasses.replace(rows, lots=lots, is_original=is_original)
    found = {at: _vocabulary(texts, rows) for at, texts in rows.details.texts.items() if "words" in families}
    vocabularies = {at: vocabulary for at, vocabulary in found.items() if vocabulary}
    rows = dataclasses.replace(rows, details=rows.details.read_by(vocabularies))
    validation_sets = tuple(
        dataclasses.replace(each, details=each.details.read_by(vocabularies)) for each in problem.validation_sets
    )
    setting = Setting(problem.binning, problem.loss, problem.best_constant(), in_time_order=timeline is not None)
    learner = FeatureLearner(rows, setting)
    return dataclasses.replace(problem, training=rows, validation_sets=validation_sets, learner=learner)


def _lots(problem: BoostingProblem, timeline: Timeline | None, seed: int) -> np.ndarray:
    if timeline:
        return timeline.lots(problem.training, problem.groups if timeline.keeps_groups else problem.copies())
    return random_lots(problem.training, problem.units(), seed)


def _vocabulary(texts: Texts, rows: Rows) -> Vocabulary:
    is_drawn = rows.shard.are_drawn(stream_key(0, Purpose.DERIVED, 3), min(_VOCABULARY_ROWS / rows.shard.n_rows, 1.0))
    own = Counter(Texts(texts.corpus, rows.of_originals(texts.cell_of_row)[rows.of_originals(is_drawn)]).rows_of_cell())
    return rows.comm.allreduce(lambda parts: shared_words(sum(parts[1:], parts[0])), own)
