"""`train`: from a Dataset and parameters to a Model. `set_up` and `fit_boosting` give the steps of every fit."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from boostcore.boosting.auto.noise import settle_noise
from boostcore.boosting.checkpoints import Checkpoint, Checkpointer, ResumeState, load_resume_state, read_checkpoint
from boostcore.boosting.derive.planning import plan_features
from boostcore.boosting.parameters import FitInputs
from boostcore.boosting.problem import BoostingProblem, prepare_problem
from boostcore.boosting.recording import BoostingRun, Plan, recorded_parameters
from boostcore.boosting.resolution import read_parameters, resolve_parameters
from boostcore.boosting.resume import is_of_first_format
from boostcore.data.dataset import Dataset, state_of
from boostcore.data.tables.row_order import require_same_order
from boostcore.model.model import Model
from boostcore.runtime.spill import allocate_on_disk
from boostcore.training.rounds import Callback, check_callbacks, run_rounds, time_limit


def train(
    data: Dataset,
    *,
    loss: Any,
    validation: Any = None,
    groups: Any = None,
    callbacks: Iterable[Callback] = (),
    init_model: Model | None = None,
    **params: Any,
) -> Model:
    """Fit gradient-boosted trees.

    Parameters
    ----------
    data : Dataset
        The training rows.
    loss : str or function
        Any loss of the gradient-boosting estimators. Under log_loss, exponential, hinge and ordinal the target holds
        class labels, under cox and aft an event and a time, and lambdarank needs the Dataset's `query_id`.
    validation : Dataset, (X, y) or (X, y, sample_weight), or a list of them, optional
        Rows that are scored after each round and never trained on. They turn early stopping on, which follows the
        first of a list. In the history the others are "validation2" and so on.
    groups : vector, optional
        Rows held out for early stopping keep these groups whole. They are also passed to `cv`.
    callbacks : list of functions
        Each is called after every round with an object that has `round`, `metrics` and `model`, and stops the fit
        by returning True.
    init_model : Model, optional
        Add `n_estimators` rounds to this model, under its own parameters unless others are given.
    **params
        As for `GradientBoostingRegressor` and its relatives. Those of binning must agree with `data`.

    Returns
    -------
    Model
        Its `params` show what each "auto" came to.

    Examples
    --------
    >>> import boostcore
    >>> data = boostcore.Dataset([[0], [1], [2], [3]], [1.0, 1.0, 5.0, 5.0])
    >>> model = boostcore.train(data, loss="squared_error", n_estimators=1, learning_rate=1)
    >>> model.predict([[0.5], [2.5]]).round(6).tolist()
    [1.0, 5.0]
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"Training takes a boostcore.Dataset(X, y), not a {type(data).__name__}.")
    require_same_order(state_of(data).index, groups=groups)
    return fit_boosting(data, params | {"loss": loss}, FitInputs(validation, groups, callbacks, init_model))


def fit_boosting(
    data: Dataset, user_params: Mapping[str, Any], inputs: FitInputs, checkpoint: Checkpoint | None = None
) -> Model:
    """A `checkpoint` takes the place of the one at `checkpoint_path`, for a fit that is far from that file."""
    callbacks, state = check_callbacks(inputs.callbacks), state_of(data)
    with allocate_on_disk(state.cache_dir), contextlib.ExitStack() as stack:
        run = set_up(data, user_params, inputs, checkpoint)
        params, earlier, comm = run.params, run.problem.earlier, state.rows.comm
        if params.max_time is not None:
            callbacks.append(time_limit(inputs.started, params.max_time))
        if params.checkpoint_path is not None:
            callbacks.insert(0, stack.enter_context(Checkpointer(params.checkpoint_path, params.checkpoint_every)))
        model = run_rounds(run, params.n_estimators, run.early_stopping(), callbacks, params.verbose, earlier, comm)
        model = run.finish(model)
    if params.checkpoint_path is not None:
        model.save(params.checkpoint_path)
    return model


def set_up(
    data: Dataset, user_params: Mapping[str, Any], inputs: FitInputs, checkpoint: Checkpoint | None = None
) -> BoostingRun:
    """Return a fit that is ready for its next round."""
    resume = load_resume_state(
        state_of(data), checkpoint or read_checkpoint(user_params.get("checkpoint_path")), inputs
    )
    given = read_parameters(state_of(data), user_params, resume, inputs)
    problem = prepare_problem(data, given.params, inputs, resume.earlier, resume.prescored)
    problem = settle_noise(problem, given.params, inputs.deadline(given.params.max_time))
    problem = plan_features(problem, given.params, inputs)  # any scouts run here
    plan = resolve_parameters(problem, given, resume, inputs)  # any pilots run here
    return build_booster(problem, plan, resume, given.automatic)


def build_booster(problem: BoostingProblem, plan: Plan, resume: ResumeState, automatic: frozenset[str]) -> BoostingRun:
    """Start where any earlier model ends, and make sure that this fit can go on from it."""
    run = BoostingRun(problem, plan)
    if resume.checkpoint is not None:
        resume.checkpoint.require_data(run.booster, problem, plan.provenance.hold_outs)
        resume.checkpoint.require_same_steps(problem, plan.params, resume.init_model)
    if plan.params.n_estimators < problem.n_earlier_rounds:
        raise ValueError(
            f"n_estimators={plan.params.n_estimators}, but the model has {problem.n_earlier_rounds} rounds already."
        )
    if plan.params.n_estimators < plan.params.n_seeds:
        raise ValueError(
            f"n_estimators={plan.params.n_estimators} counts the rounds of all n_seeds={plan.params.n_seeds}, and "
            "leaves some with none. Raise it, or use fewer seeds."
        )
    if resume.checkpoint is None and resume.init_model is not None:
        _require_nothing_ignored(run, resume.init_model, automatic)
    return run


def _require_nothing_ignored(run: BoostingRun, init_model: Model, automatic: frozenset[str]) -> None:
    """A fit that adds no round returns `init_model`, which is right only if that very model was asked for again."""
    stopping = run.early_stopping()
    has_stopped = stopping is not None and stopping.has_stopped
    if run.params.n_estimators > init_model.n_rounds and not has_stopped:
        return
    stored, wanted = init_model.params, recorded_parameters(run.params, run.problem.task)
    given = [name for name in wanted if name != "n_estimators" and name not in automatic]
    changed = [name for name in given if stored.get(name, wanted[name]) != wanted[name]]
    if changed or not (run.booster.on_same_data or is_of_first_format(init_model)):
        ignored = f"{changed[0]}={wanted[changed[0]]!r}" if changed else "the new rows"
        raise ValueError(
            f"The model has all of its {init_model.n_rounds} rounds, so going on would ignore {ignored}. Raise "
            f"{'n_iter_no_change' if has_stopped else 'n_estimators'}, or fit afresh."
        )
