"""Settles `derived_features`: prepares a problem's rows for them, and gives it its recipes."""

import dataclasses
import time
from collections import Counter
from collections.abc import Sequence

from boostcore.boosting.auto.effort import EFFORTS
from boostcore.boosting.auto.rules import is_sparse
from boostcore.boosting.derive.latest_dates import last_bins
from boostcore.boosting.derive.learner import FeatureLearner
from boostcore.boosting.derive.lots import N_FOLDS, Timeline, random_lots
from boostcore.boosting.derive.roles import InputRoles
from boostcore.boosting.derive.search import MIN_CALENDAR_ROWS, MIN_SEARCHED_ROWS, search_recipes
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
    now = time.monotonic()
    assert prepared.learner is not None
    roles = InputRoles.of(
        Source(prepared.training, prepared.learner.setting, 1, with_target=False), problem.training.details
    )
    recipes = search_recipes(prepared, params, families, roles, now + (deadline - now) / 4)
    return dataclasses.replace(prepared, recipes=recipes) if recipes else problem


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
    rows, groups, copies = problem.training, problem.groups, problem.copies()
    if timeline:
        lots = timeline.lots(rows, groups if timeline.keeps_groups else copies)
    else:
        lots = random_lots(rows, problem.units(), params.random_state)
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


def _vocabulary(texts: Texts, rows: Rows) -> Vocabulary:
    is_drawn = rows.shard.are_drawn(stream_key(0, Purpose.DERIVED, 3), min(_VOCABULARY_ROWS / rows.shard.n_rows, 1.0))
    own = Counter(Texts(texts.corpus, rows.of_originals(texts.cell_of_row)[rows.of_originals(is_drawn)]).rows_of_cell())
    return rows.comm.allreduce(lambda parts: shared_words(sum(parts[1:], parts[0])), own)
