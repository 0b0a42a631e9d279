"""`train`: from a Dataset and parameters to a Model."""

import contextlib
import dataclasses
import math
import numbers
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore.boosting.auto_parameters import (
    MIN_TUNED_ROWS,
    PLAIN_RATE,
    PLAIN_ROUNDS,
    resolve_auto,
    stopping_rate,
    suit_to_short_fit,
)
from boostcore.boosting.auto_rounds import HoldOut, ask_pilots, cross_validated_rounds, hold_outs_of, pilot_hold_outs
from boostcore.boosting.booster import GradientBoosting, Problem
from boostcore.boosting.checkpoints import Checkpoint, Checkpointer, digest_hold_outs
from boostcore.boosting.recording import RecordedBoosting, recorded_parameters
from boostcore.boosting.resume import (
    is_of_first_format,
    last_data,
    planned_rounds,
    require_kept_promises,
    require_same_response,
    reused_parameters,
)
from boostcore.boosting.validation import dataset_folds, split_rows
from boostcore.boosting.variants import make_ensemble
from boostcore.checks.parameters import check_parameters, is_auto, model_shaping
from boostcore.data.dataset import Dataset, state_of
from boostcore.data.rows.rows import Rows
from boostcore.data.tables.row_order import require_same_order
from boostcore.losses.custom import CustomLoss
from boostcore.losses.loss import Loss
from boostcore.losses.ranking import LambdaRank
from boostcore.losses.registry import automatic_huber_delta
from boostcore.metrics.metrics import Metric, make_metric
from boostcore.model.joining import joint_schema
from boostcore.model.model import Model, parts_of
from boostcore.model.provenance import Provenance
from boostcore.runtime.spill import allocate_on_disk
from boostcore.training.folds import Fold
from boostcore.training.parameters import TrainingParameters, resolve_loss
from boostcore.training.rounds import Callback, EarlyStopping, History, run_rounds, time_limit
from boostcore.training.task import Task, find_task
from boostcore.training.unused import is_default, refuse_unused, refuse_unused_loss_settings
from boostcore.trees.core.constraints import Constraints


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
    loss : str or function
        Any loss of the gradient-boosting estimators. Under log_loss, exponential and hinge the target holds class
        labels, and lambdarank needs the Dataset's `query_id`.
    validation : Dataset, (X, y) or (X, y, sample_weight), optional
        Rows that are scored after each round and never trained on. They turn early stopping on.
    groups : vector, optional
        Rows held out for early stopping keep these groups whole. They are also passed to `cv`.
    callbacks : list of functions
        Each is called after every round with an object that has `round`, `metrics` and `model`, and stops the fit
        by returning True.
    init_model : Model, optional
        Add `n_estimators` rounds to this model, under its own parameters unless others are given.
    **params
        The parameters of the gradient-boosting estimators. Those of binning must agree with `data`.

    Examples
    --------
    >>> import boostcore
    >>> data = boostcore.Dataset([[0], [1], [2], [3]], [1.0, 1.0, 5.0, 5.0])
    >>> model = boostcore.train(data, loss="squared_error", n_estimators=1, learning_rate=1)
    >>> model.predict([[0.5], [2.5]]).round(6).tolist()
    [1.0, 5.0]
    """
    return Training(data, params | {"loss": loss}, FitInputs(validation, groups, callbacks, init_model)).run()


@dataclass(frozen=True)
class FitInputs:
    """What a fit takes besides parameters. Under `counts_earlier`, `n_estimators` includes the earlier rounds.

    Under `may_go_on`, later fits are expected to add rounds. `classes` are those of a larger table, which the training
    rows need not all hold.
    """

    validation: Any = None
    groups: Any = None
    callbacks: Iterable[Callback] = ()
    earlier: Model | None = None
    counts_earlier: bool = False
    may_go_on: bool = False
    classify: bool = False
    classes: np.ndarray | None = None
    started: float = field(default_factory=time.monotonic)


class Training:
    """One fit, checked and set up. Nothing that it holds refers back to it, so its buffers go as soon as it does."""

    def __init__(self, data: Dataset, params: Mapping[str, Any], request: FitInputs) -> None:
        if not isinstance(data, Dataset):
            raise TypeError(f"Training takes a boostcore.Dataset(X, y), not a {type(data).__name__}.")
        require_same_order(state_of(data).index, groups=request.groups)
        self._request, self._callbacks, self._cache_dir = (
            request,
            check_callbacks(request.callbacks),
            state_of(data).cache_dir,
        )
        self._cv_history: History = {}
        self._comm = state_of(data).rows.comm
        with allocate_on_disk(self._cache_dir):
            self._prepare(data, self._read_parameters(data, params))

    def run(self) -> Model:
        params, callbacks = self.params, list(self._callbacks)
        if params.max_time is not None:
            callbacks.append(time_limit(self._request.started, params.max_time))
        with allocate_on_disk(self._cache_dir), contextlib.ExitStack() as stack:
            if params.checkpoint_path is not None:
                callbacks.insert(0, stack.enter_context(Checkpointer(params.checkpoint_path, params.checkpoint_every)))
            stopping = self._stopping(self.ensemble.boosting)
            model = run_rounds(
                self.ensemble, params.n_estimators, stopping, callbacks, params.verbose, self._earlier, self._comm
            )
        if params.checkpoint_path is not None:
            model.save(params.checkpoint_path)
        return model

    def _read_parameters(self, data: Dataset, params: Mapping[str, Any]) -> TrainingParameters:
        """Return them checked, with what is left to be chosen taken from any earlier model or checkpoint."""
        request, asked = self._request, check_parameters(TrainingParameters, params)
        refuse_unused_loss_settings(asked)
        automatic = {name for name, value in model_shaping(asked).items() if is_auto(value)} - {"early_stopping"}
        is_drawn = not isinstance(params.get("random_state", 0), numbers.Integral)
        # Announced, or each member of a team would draw a seed of its own.
        drawn = {"random_state": self._comm.broadcast(asked.random_state)} if is_drawn else {}
        self._automatic = automatic | drawn.keys()

        own = dict(params) if request.earlier is None else reused_parameters(request.earlier, params)
        given = check_parameters(TrainingParameters, own | drawn | state_of(data).binning_parameters(own))
        given.early_stopping = stops_early(asked, has_validation=request.validation is not None)
        self._checkpoint = checkpoint = Checkpoint.find(asked.checkpoint_path, request.earlier, self._comm)
        self._earlier = request.earlier if checkpoint is None else checkpoint.model
        if self._earlier is not None:
            joint_schema(parts_of(self._earlier).schema, state_of(data).binning.schema)
        constraints = Constraints.read(given.monotonic_cst, given.interaction_cst, state_of(data).binning.schema)
        given.monotonic_cst, given.interaction_cst = (
            constraints.directions,
            constraints.stated_groups(state_of(data).binning.schema),
        )
        if request.earlier is not None:
            require_kept_promises(given, request.earlier)
        # Under `cv` it is the folds that may stop early, and the real fit takes their rounds.
        self._most_rounds = given.n_estimators if given.cv is not None and given.early_stopping else None
        if checkpoint is None:
            return given
        return checkpoint.resumed_parameters(given, self._automatic, self._n_uncounted)

    @property
    def _n_uncounted(self) -> int:
        """The earlier rounds that come on top of `n_estimators`."""
        request = self._request
        return 0 if request.earlier is None or request.counts_earlier else request.earlier.n_rounds

    def _prepare(self, data: Dataset, given: TrainingParameters) -> None:
        request, earlier, checkpoint = self._request, self._earlier, self._checkpoint
        task = find_task(data, given, request.classify, request.classes if earlier is None else earlier.classes)
        problem = self._set_up(data, task, given)
        folds = []
        if given.cv is not None:
            folds = dataset_folds(given.cv, data, problem.training, request.groups, task, given.random_state)
            folds = self._comm.broadcast(folds)
        provenance = Provenance(self._chosen(), digest_hold_outs(self._groups, folds, self._most_rounds))

        adds_rounds = request.earlier is not None and not request.counts_earlier
        follows_plan = is_auto(given.n_estimators) and not (adds_rounds or given.early_stopping)
        if earlier is not None and follows_plan:
            given.n_estimators = planned_rounds(earlier)
        self.params = resolve_auto(given, problem)
        if self._n_uncounted:
            self.params.n_estimators += self._n_uncounted
        self._choose_rounds(problem, given, folds)
        boosting = make_ensemble(problem, self.params)

        if checkpoint is not None:
            checkpoint.require_data(boosting, problem, provenance.hold_outs)
            checkpoint.require_same_steps(problem, self.params, request.earlier)
        elif earlier is not None and follows_plan and not boosting.on_same_data:
            self.params.n_estimators = earlier.n_rounds + self._rounds_for_new_rows(problem)
        if earlier is not None:
            self._require_rounds_left(earlier, boosting, task)
        self.ensemble = RecordedBoosting(boosting, problem, task, self.params, provenance, self._cv_history)

    def _set_up(self, data: Dataset, task: Task, params: TrainingParameters) -> Problem:
        request, earlier = self._request, self._earlier
        # A checkpoint's own rounds are replayed through the bins, so only those before them score the raw values.
        scored = earlier
        if self._checkpoint is not None and not is_of_first_format(saved := self._checkpoint.model):
            scored = saved.truncate(last_data(saved)[1])
        training, validation, self._groups = split_rows(data, request.validation, request.groups, task, params, scored)
        n_classes = None if task.classes is None else len(task.classes)
        loss = make_tree_loss(params, n_classes, training)
        if earlier is not None:
            require_same_response(loss, earlier)
        if (n_classes or 0) > 2 and any(params.monotonic_cst or ()):
            raise ValueError("monotonic_cst needs two classes: with more, no score moves one probability alone.")
        watched = validation is not None or params.cv is not None
        self.metrics = _make_metrics(params, loss, n_classes, training, watched)
        n_scored = 0 if scored is None else scored.n_rounds
        return Problem(loss, n_classes, state_of(data).binning, training, validation, self.metrics, earlier, n_scored)

    def _chosen(self) -> tuple[str, ...] | None:
        """Return the names of the parameters that no caller gave, in this fit or in those that it goes on from."""
        if self._earlier is None:
            return tuple(sorted(self._automatic))
        chosen_before = parts_of(self._earlier).provenance.chosen
        if chosen_before is None and self._checkpoint is not None:
            return None
        own = () if self._checkpoint is not None else ("n_estimators", "random_state")
        return tuple(sorted(self._automatic & {*(chosen_before or ()), *own}))

    def _choose_rounds(self, problem: Problem, given: TrainingParameters, folds: list[Fold]) -> None:
        """Settle what is left of `n_estimators` and `learning_rate` on held-out rows: those of `cv`, if it is given."""
        params, checkpoint = self.params, self._checkpoint
        needs_pilots = "auto" in (params.n_estimators, params.learning_rate)
        if not folds:
            if needs_pilots:
                self._settle_by_pilots(problem, pilot_hold_outs(problem, self._groups, params.random_state), given)
        elif checkpoint is not None and checkpoint.has_settled_rounds:
            self._cv_history = checkpoint.validation_history
        else:
            hold_outs = hold_outs_of(problem.training, folds)
            if needs_pilots:
                self._settle_by_pilots(problem, hold_outs, given)
            n_rounds, self._cv_history = cross_validated_rounds(problem, self.params, hold_outs, self._deadline)
            self.params.n_estimators, self.params.early_stopping = n_rounds, False

    def _settle_by_pilots(self, problem: Problem, hold_outs: list[HoldOut], given: TrainingParameters) -> None:
        self.params = params = self._ask_pilots(problem, self.params, hold_outs)
        if given.n_estimators == "auto":
            return
        if params.early_stopping:  # the rounds are then only the most, and need not all be used
            params.learning_rate = max(params.learning_rate, stopping_rate(problem.n_rows))
        if self._request.may_go_on:  # the rate must also suit the rounds that are to come
            params.learning_rate = min(params.learning_rate, PLAIN_RATE)
        suit_to_short_fit(params, given)

    def _rounds_for_new_rows(self, problem: Problem) -> int:
        """The pilots go on from the earlier model, and so measure what it leaves to learn."""
        params = dataclasses.replace(self.params, n_estimators="auto")
        if problem.n_rows < MIN_TUNED_ROWS or (callable(params.loss) and not params.metrics):
            return PLAIN_ROUNDS
        hold_outs = pilot_hold_outs(problem, self._groups, params.random_state)
        return int(self._ask_pilots(problem, params, hold_outs).n_estimators)

    def _ask_pilots(self, problem: Problem, params: TrainingParameters, hold_outs: list[HoldOut]) -> TrainingParameters:
        # By the loss itself, so that what is only recorded does not shape the model.
        watched = params if callable(params.loss) else dataclasses.replace(params, metrics=[])
        metric = _make_metrics(watched, problem.loss, problem.n_classes, problem.training, watched=True)[0]
        return ask_pilots(problem, params, metric, hold_outs, self._deadline)

    @property
    def _deadline(self) -> float:
        return float(self._request.started + (self.params.max_time or math.inf))

    def _stopping(self, boosting: GradientBoosting) -> EarlyStopping | None:
        if not self.params.early_stopping:
            return None
        first = self.metrics[0]
        stopping = EarlyStopping(f"validation_{first.name}", self.params.n_iter_no_change, first.higher_is_better)
        if self._earlier is not None and boosting.on_same_data:
            stopping.recall(self._earlier.history, boosting.n_foreign, self._earlier.n_rounds)
        return stopping

    def _require_rounds_left(self, earlier: Model, boosting: GradientBoosting, task: Task) -> None:
        """A fit that adds no round returns the earlier model, which is right only if it was asked for again."""
        n_rounds, stopping = self.params.n_estimators, self._stopping(boosting)
        if n_rounds < earlier.n_rounds:
            raise ValueError(f"n_estimators={n_rounds}, but the model has {earlier.n_rounds} rounds already.")
        has_stopped = stopping is not None and stopping.has_stopped
        if self._checkpoint is not None or (n_rounds > earlier.n_rounds and not has_stopped):
            return
        stored, wanted = earlier.params, recorded_parameters(self.params, task)
        changed = [name for name in wanted if name != "n_estimators" and stored.get(name, wanted[name]) != wanted[name]]
        changed = [name for name in changed if name not in self._automatic]
        if changed or not (boosting.on_same_data or is_of_first_format(earlier)):
            ignored = f"{changed[0]}={wanted[changed[0]]!r}" if changed else "the new rows"
            raise ValueError(
                f"The model has all of its {earlier.n_rounds} rounds, so going on would ignore {ignored}. Raise "
                f"{'n_iter_no_change' if has_stopped else 'n_estimators'}, or fit afresh."
            )


def stops_early(asked: TrainingParameters, *, has_validation: bool) -> bool:
    """Return what `early_stopping` comes to. To give one of its settings is to ask for it, unless it is turned off."""
    if has_validation or asked.cv is not None:
        refuse_unused(asked, ["validation_fraction"], "with validation data or cv")
    has_settings = not (is_default(asked, "n_iter_no_change") and is_default(asked, "validation_fraction"))
    if asked.cv is not None and is_auto(asked.n_estimators):
        return True
    return has_validation or has_settings if is_auto(asked.early_stopping) else bool(asked.early_stopping)


def make_tree_loss(params: Any, n_classes: int | None, rows: Rows) -> Loss:
    if callable(params.loss):
        return CustomLoss(params.loss, n_classes, rows.comm)
    if params.loss != "lambdarank":
        return resolve_loss(params, n_classes, rows.target, rows.weights, rows.comm).for_boosting()
    if rows.queries is None:
        raise ValueError("Ranking needs query_id, which says which rows compete with one another.")
    return LambdaRank(rows.queries)


def _make_metrics(params: Any, loss: Loss, n_classes: int | None, rows: Rows, watched: bool) -> list[Metric]:
    """Metrics cost a pass over the rows, so the loss is measured only where it is asked for or compared."""
    names = params.metrics or ([] if not watched or callable(params.loss) else [params.loss])
    names = ["ndcg@10" if name == "lambdarank" else name for name in names]
    if params.cv is not None and not names:
        raise ValueError("A custom loss needs metrics for the folds of cv to be scored by. Give one, or leave cv out.")
    if params.early_stopping and not names:
        raise ValueError("A custom loss needs metrics to stop early on. Give one, or set early_stopping=False.")
    if "huber" in names and params.huber_delta == "auto":
        params = dataclasses.replace(params, huber_delta=automatic_huber_delta(rows.target, rows.weights, rows.comm))
    metrics = [make_metric(name, loss, n_classes, params) for name in names]
    if len({metric.name for metric in metrics}) < len(metrics):
        raise ValueError(f"metrics must have different names, but are {[metric.name for metric in metrics]}.")
    return metrics


def check_callbacks(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else None
    if listed is None or not all(map(callable, listed)):
        raise TypeError(f"callbacks must be a list of functions, not {callbacks!r}.")
    return listed
