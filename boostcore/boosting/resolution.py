"""From the parameters of a call to those of its booster: first what is given, and then what "auto" comes to."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from boostcore.boosting.auto.held_out_fits import hold_outs_of
from boostcore.boosting.auto.rounds import cross_validated_rounds, settle_by_pilots
from boostcore.boosting.auto.rules import (
    MIN_TUNED_ROWS,
    PLAIN_ROUNDS,
    can_be_scored,
    resolve_auto,
    suit_to_given_rounds,
)
from boostcore.boosting.auto.spread import settle_spread_factor
from boostcore.boosting.booster import was_last_fitted_to
from boostcore.boosting.checkpoints import ResumeState, digest_hold_outs
from boostcore.boosting.derive.planning import families_of
from boostcore.boosting.lines.linear_leaves import require_lines_can_be_fitted
from boostcore.boosting.parameters import FitInputs, TrainingParameters
from boostcore.boosting.problem import BoostingProblem
from boostcore.boosting.recording import Plan
from boostcore.boosting.resume import planned_rounds, require_kept_promises, reused_parameters
from boostcore.checks.parameters import check_parameters, is_auto, model_shaping
from boostcore.data.dataset_state import DatasetState
from boostcore.model.model import Model, parts_of
from boostcore.model.provenance import PilotCurve, Provenance
from boostcore.training.rounds import History
from boostcore.training.unused import is_default, refuse_unused, refuse_unused_loss_settings
from boostcore.trees.core.constraints import Constraints


@dataclass(frozen=True)
class Given:
    """A call's checked parameters. What it left open is taken from any earlier model, and is otherwise still "auto"."""

    params: TrainingParameters
    # The names of those that it left open.
    automatic: frozenset[str]
    # The call's `n_estimators`, if the folds of `cv` stop early under that limit.
    max_cv_rounds: Any


def read_parameters(
    data: DatasetState, user_params: Mapping[str, Any], resume: ResumeState, inputs: FitInputs
) -> Given:
    asked, schema = check_parameters(TrainingParameters, user_params), data.binning.schema
    refuse_unused_loss_settings(asked)
    automatic = frozenset(name for name, value in model_shaping(asked).items() if is_auto(value)) - {"early_stopping"}
    merged = dict(user_params) if inputs.init_model is None else reused_parameters(inputs.init_model, user_params)
    if not isinstance(user_params.get("random_state", 0), numbers.Integral):
        # Broadcast, or each process would draw a seed of its own.
        merged["random_state"] = data.rows.comm.broadcast(asked.random_state)
        automatic |= {"random_state"}

    params = check_parameters(TrainingParameters, merged | data.binning_parameters(merged))
    params.early_stopping = stops_early(asked, has_validation=inputs.validation is not None)
    constraints = Constraints.read(params.monotonic_cst, params.interaction_cst, schema)
    params.monotonic_cst, params.interaction_cst = constraints.directions, constraints.stated_groups(schema)
    require_lines_can_be_fitted(params, has_custom_loss=callable(params.loss))
    if inputs.init_model is not None:
        require_kept_promises(params, inputs.init_model)
    max_cv_rounds = params.n_estimators if params.cv is not None and params.early_stopping else None
    if resume.checkpoint is not None:
        params = resume.checkpoint.resumed_parameters(params, automatic, resume.n_uncounted_rounds)
    return Given(params, automatic, max_cv_rounds)


def stops_early(asked: TrainingParameters, *, has_validation: bool) -> bool:
    """Return what `early_stopping` comes to. To give one of its settings is to ask for it, unless it is turned off."""
    if has_validation or asked.cv is not None:
        refuse_unused(asked, ["validation_fraction"], "with validation data or cv")
    if asked.cv is not None and is_auto(asked.n_estimators):
        return True
    has_settings = not (is_default(asked, "n_iter_no_change") and is_default(asked, "validation_fraction"))
    return (has_validation or has_settings) if is_auto(asked.early_stopping) else bool(asked.early_stopping)


def resolve_parameters(problem: BoostingProblem, given: Given, resume: ResumeState, inputs: FitInputs) -> Plan:
    """Settle every "auto": most by the shape of the data, and the rounds and the rate on held-out rows."""
    asked, earlier, checkpoint = replace(given.params, **problem.loss_parameters), resume.earlier, resume.checkpoint
    deadline = inputs.deadline(asked.max_time)
    if is_auto(asked.derived_features):
        asked.derived_features = families_of(problem)
    curve = None if earlier is None else parts_of(earlier).provenance.pilot
    adds_rounds = inputs.init_model is not None and not inputs.warm_start
    if earlier is not None and is_auto(asked.n_estimators) and not (adds_rounds or asked.early_stopping):
        params = resolve_auto(replace(asked, n_estimators=planned_rounds(earlier)), problem)
        if checkpoint is None and not was_last_fitted_to(earlier, problem, params):
            n_further, curve = _rounds_for_new_rows(problem, params, deadline)
            params.n_estimators = earlier.n_rounds + n_further
    else:
        params = resolve_auto(asked, problem)
        if resume.n_uncounted_rounds:
            params.n_estimators += resume.n_uncounted_rounds

    folds, cv_history = problem.folds, History()
    if folds and checkpoint is not None and checkpoint.has_settled_rounds:
        folds, cv_history = [], checkpoint.validation_history
    hold_outs = hold_outs_of(problem, folds)
    rate_is_open = is_auto(params.learning_rate)
    params, new_curve = settle_by_pilots(problem, params, asked, hold_outs, deadline)
    if rate_is_open and not is_auto(asked.n_estimators):
        params = suit_to_given_rounds(params, asked, problem, inputs.warm_start)
    never_given, spreads = _never_given(given.automatic, resume), _earlier_spreads(earlier)
    has_chosen_spread = params.spread_factor != "auto" and "spread_factor" in (never_given or ())
    if has_chosen_spread and _changes_the_rounds(resume, params.n_estimators):  # it suited the rounds planned then
        spreads += ((problem.n_earlier_rounds, params.spread_factor),)
        params = replace(params, spread_factor="auto")
    params = settle_spread_factor(problem, params, hold_outs, deadline)
    if hold_outs:  # it is the folds that may stop early, and the real fit takes their rounds
        n_rounds, cv_history = cross_validated_rounds(problem, params, hold_outs, deadline)
        params = replace(params, n_estimators=n_rounds, early_stopping=False)

    digest = digest_hold_outs(problem, given.max_cv_rounds)
    pilot = None if problem.metrics else new_curve or curve
    return Plan(params, Provenance(never_given, digest, earlier_spreads=spreads, pilot=pilot), cv_history)


def _changes_the_rounds(resume: ResumeState, n_rounds: int) -> bool:
    """Whether the fit goes on from an earlier one, and does more than finish what a checkpoint was to be."""
    if resume.earlier is None or n_rounds <= resume.earlier.n_rounds:
        return False
    return resume.checkpoint is None or n_rounds != resume.earlier.params.get("n_estimators")


def _earlier_spreads(earlier: Model | None) -> tuple[tuple[int, float], ...]:
    """Early stopping or `truncate` may have dropped some of the rounds that they were for."""
    if earlier is None:
        return ()
    spreads = parts_of(earlier).provenance.earlier_spreads
    return tuple((min(n_rounds, earlier.n_rounds), factor) for n_rounds, factor in spreads)


def _rounds_for_new_rows(
    problem: BoostingProblem, params: TrainingParameters, deadline: float
) -> tuple[int, PilotCurve | None]:
    """The pilots go on from the earlier model, and so measure what it leaves to learn."""
    if problem.n_rows < MIN_TUNED_ROWS or not can_be_scored(params, problem):
        return PLAIN_ROUNDS * params.n_seeds, None
    params = replace(params, n_estimators="auto")
    params, curve = settle_by_pilots(problem, params, params, [], deadline)
    return int(params.n_estimators), curve


def _never_given(automatic: frozenset[str], resume: ResumeState) -> tuple[str, ...] | None:
    """Return the names of the parameters that no caller gave, in this fit or in those that it goes on from."""
    if resume.earlier is None:
        return tuple(sorted(automatic))
    before = parts_of(resume.earlier).provenance.chosen
    if resume.checkpoint is not None:
        return None if before is None else tuple(sorted(automatic.intersection(before)))
    return tuple(sorted(automatic & {*(before or ()), "n_estimators", "random_state"}))
