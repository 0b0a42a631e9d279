"""`train`: from a Dataset and parameters to a Model."""

import dataclasses
import functools
import math
import os
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore.atomic import clear_dead_drafts
from boostcore.data.dataset import Dataset
from boostcore.data.labels import storable_classes
from boostcore.data.rows import Rows
from boostcore.ensembles.boosting import Problem
from boostcore.ensembles.continuing import (
    checkpointer,
    goes_on_from,
    is_of_first_format,
    last_data,
    may_be_of_rows,
    planned_rounds,
    require_same_response,
    reused_parameters,
)
from boostcore.ensembles.declaring import check_parameters, model_shaping
from boostcore.ensembles.defaults import PLAIN_RATE, resolve_auto, stopping_rate, suit_to_short_fit
from boostcore.ensembles.held_out import dataset_folds, split_rows
from boostcore.ensembles.parameters import TrainingParameters, resolve_loss, warn_of_unused_settings
from boostcore.ensembles.pilot import HoldOut, ask_pilots, cross_validated_rounds, hold_outs_of, pilot_hold_outs
from boostcore.ensembles.rounds import Callback, EarlyStopping, History, Progress, run_rounds
from boostcore.ensembles.task import Task, find_task
from boostcore.ensembles.variants import make_ensemble
from boostcore.losses.catalogue import automatic_huber_delta
from boostcore.losses.custom import CustomLoss
from boostcore.losses.loss import Loss
from boostcore.losses.metrics import Metric, make_metric
from boostcore.losses.ranking import LambdaRank
from boostcore.model.joining import joint_schema
from boostcore.model.model import Model, load
from boostcore.runtime import team
from boostcore.runtime.spill import spilling
from boostcore.trees.constraints import Constraints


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
    return Training(data, params | {"loss": loss}, Request(validation, groups, callbacks, init_model)).run()


@dataclass(frozen=True)
class Request:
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
    """One fit, checked and set up."""

    def __init__(self, data: Dataset, params: Mapping[str, Any], request: Request) -> None:
        if not isinstance(data, Dataset):
            raise TypeError(f"Training takes a boostcore.Dataset(X, y), not a {type(data).__name__}.")
        self._request, self._callbacks, self._cache_dir = request, check_callbacks(request.callbacks), data._cache_dir
        self._cv_history: History = {}
        with spilling(self._cache_dir):
            self._prepare(data, params, request)

    def run(self) -> Model:
        with spilling(self._cache_dir):
            return self._run()

    def _prepare(self, data: Dataset, params: Mapping[str, Any], request: Request) -> None:
        asked = check_parameters(TrainingParameters, params)
        warn_of_unused_settings(asked)
        checkpoint = asked.checkpoint_path
        if checkpoint is not None:
            clear_dead_drafts(checkpoint)
        saved = team.announce(load(checkpoint) if checkpoint is not None and os.path.exists(checkpoint) else None)
        resuming = saved is not None
        self._earlier = earlier = saved or request.earlier
        params = params if earlier is None else reused_parameters(earlier, params)
        given = check_parameters(TrainingParameters, dict(params) | data._binning_parameters(params))
        _settle_early_stopping(given, asked, request, saved)
        if earlier is not None:
            joint_schema(earlier._schema, data._binning.schema)

        task = find_task(data, given, request.classify, request.classes if earlier is None else earlier.classes)
        # A checkpoint's own rounds are replayed through the bins, so only those before them score the raw values.
        is_replayed = saved is not None and not is_of_first_format(saved)
        self._scored = saved.truncate(last_data(saved)[1]) if saved is not None and is_replayed else earlier
        training, validation, self._groups = split_rows(
            data, request.validation, request.groups, task, given, self._scored
        )
        self.params = given
        problem = self._set_up(data, task, training, validation)
        adds_rounds = request.earlier is not None and not request.counts_earlier
        if earlier is not None and given.n_estimators == "auto" and not (adds_rounds or given.early_stopping):
            given.n_estimators = planned_rounds(earlier)
        self.params = resolve_auto(given, problem)
        if request.earlier is not None and adds_rounds:
            self.params.n_estimators += request.earlier.n_rounds
        self._choose_rounds(data, task, problem, given)
        self.ensemble = make_ensemble(problem, self.params)
        if saved is not None and not (
            self.ensemble.on_same_data or may_be_of_rows(saved, problem.training, problem.loss)
        ):
            raise ValueError(
                f"The checkpoint {checkpoint} is of a fit on other data. Delete it, or choose another path."
            )
        if resuming and earlier and request.earlier and not goes_on_from(earlier, request.earlier):
            raise ValueError(
                f"The checkpoint {checkpoint} goes on from another model. Delete it, or choose another path."
            )
        if earlier is not None and self.params.n_estimators < earlier.n_rounds:
            raise ValueError(
                f"n_estimators={self.params.n_estimators}, but the model has {earlier.n_rounds} rounds already."
            )

    def _run(self) -> Model:
        self.ensemble.digest()  # now, since a callback may ask for the model while the other members are busy
        params, earlier, callbacks = self.params, self._earlier, list(self._callbacks)
        if params.max_time is not None:
            callbacks.append(self._out_of_time)
        if params.checkpoint_path is not None:
            callbacks.insert(0, checkpointer(params.checkpoint_path, params.checkpoint_every))
        stopping = None
        if params.early_stopping:
            first = self.metrics[0]
            stopping = EarlyStopping(f"validation_{first.name}", params.n_iter_no_change, first.higher_is_better)
            if earlier is not None and self.ensemble.on_same_data:
                stopping.recall(earlier.history, self.ensemble.n_foreign, earlier.n_rounds)
        model = run_rounds(self.ensemble, params.n_estimators, stopping, callbacks, params.verbose, earlier)
        if params.checkpoint_path is not None:
            model.save(params.checkpoint_path)
        return model

    def _out_of_time(self, progress: Progress) -> bool:
        return bool(time.monotonic() - self._request.started >= self.params.max_time)

    def _set_up(self, data: Dataset, task: Task, training: Rows, validation: Rows | None) -> Problem:
        params, n_classes = self.params, None if task.classes is None else len(task.classes)
        loss = make_tree_loss(params, n_classes, training)
        if self._earlier is not None:
            require_same_response(loss, self._earlier)
        constraints = Constraints.read(params.monotonic_cst, params.interaction_cst, data._binning.schema)
        params.monotonic_cst, params.interaction_cst = constraints.directions, constraints.groups
        if (n_classes or 0) > 2 and any(constraints.directions or ()):
            raise ValueError("monotonic_cst needs two classes: with more, no score moves one probability alone.")
        watched = validation is not None or params.cv is not None
        self.metrics = _make_metrics(params, loss, n_classes, training, watched)

        make_model = functools.partial(self._make_model, task, loss)
        n_scored = 0 if self._scored is None else self._scored.n_rounds
        return Problem(
            loss, n_classes, data._binning, training, validation, self.metrics, make_model, self._earlier, n_scored
        )

    def _choose_rounds(self, data: Dataset, task: Task, problem: Problem, given: TrainingParameters) -> None:
        """Settle what is left of `n_estimators` and `learning_rate` on held-out rows: those of `cv`, if it is given."""
        params, rows, request = self.params, problem.training, self._request
        needs_pilots = "auto" in (params.n_estimators, params.learning_rate)
        deadline = request.started + (params.max_time or math.inf)
        if params.cv is None:
            if needs_pilots:
                self._ask_pilots(problem, pilot_hold_outs(problem, self._groups, params.random_state), given, deadline)
            return
        folds = dataset_folds(params.cv, data, rows, request.groups, task, params.random_state)
        hold_outs = hold_outs_of(rows, team.announce(folds))
        if needs_pilots:
            self._ask_pilots(problem, hold_outs, given, deadline)
        if problem.metrics:
            n_rounds, self._cv_history = cross_validated_rounds(problem, self.params, hold_outs, deadline)
            self.params.n_estimators, self.params.early_stopping = n_rounds, False

    def _ask_pilots(
        self, problem: Problem, hold_outs: list[HoldOut], given: TrainingParameters, deadline: float
    ) -> None:
        # By the loss itself, so that what is only recorded does not shape the model.
        watched = self.params if callable(given.loss) else dataclasses.replace(self.params, metrics=[])
        metric = _make_metrics(watched, problem.loss, problem.n_classes, problem.training, watched=True)[0]
        self.params = params = ask_pilots(problem, self.params, metric, hold_outs, deadline)
        if given.n_estimators == "auto":
            return
        if params.early_stopping:  # the rounds are then only the most, and need not all be used
            params.learning_rate = max(params.learning_rate, stopping_rate(problem.n_rows))
        if self._request.may_go_on:  # the rate must also suit the rounds that are to come
            params.learning_rate = min(params.learning_rate, PLAIN_RATE)
        suit_to_short_fit(params, given)

    def _make_model(self, task: Task, loss: Loss, **parts: Any) -> Model:
        params = self.params
        recorded = model_shaping(params) | {"loss": loss.name if callable(params.loss) else params.loss}
        if isinstance(params.class_weight, Mapping) and task.class_weights is not None:
            # In the order of the classes, since JSON's keys can only be text.
            recorded["class_weight"] = task.class_weights.tolist()
        classes = None if task.classes is None else storable_classes(task.classes)
        parts["history"] = parts["history"] | self._cv_history
        return Model(link=loss.link, classes=classes, params=recorded, **parts)._lean()


def _settle_early_stopping(
    params: TrainingParameters, asked: TrainingParameters, request: Request, checkpoint: Model | None
) -> None:
    """Replace its "auto". Under `cv` it is the folds that may stop early, and the real fit takes their rounds."""
    if params.cv is not None and request.validation is None:
        params.early_stopping = params.early_stopping is True or params.n_estimators == "auto"
        if checkpoint is not None and not checkpoint.params.get("early_stopping"):
            # Its rounds were chosen before it was first saved.
            params.n_estimators = "auto" if params.early_stopping else params.n_estimators
            params.early_stopping, params.cv = False, None
    elif params.early_stopping == "auto":
        params.early_stopping = request.validation is not None
        if not params.early_stopping and "auto" not in (asked.n_iter_no_change, asked.n_estimators):
            warnings.warn("n_iter_no_change has no effect without early_stopping=True.", stacklevel=2)


def make_tree_loss(params: Any, n_classes: int | None, rows: Rows) -> Loss:
    if callable(params.loss):
        return CustomLoss(params.loss, n_classes)
    if params.loss != "lambdarank":
        return resolve_loss(params, n_classes, rows.target, rows.weights).for_boosting()
    if rows.queries is None:
        raise ValueError("Ranking needs query_id, which says which rows compete with one another.")
    return LambdaRank(rows.queries)


def _make_metrics(params: Any, loss: Loss, n_classes: int | None, rows: Rows, watched: bool) -> list[Metric]:
    """Metrics cost a pass over the rows, so the loss is measured only where it is asked for or compared."""
    names = params.metrics or ([] if not watched or callable(params.loss) else [params.loss])
    names = ["ndcg@10" if name == "lambdarank" else name for name in names]
    if params.early_stopping and not names:
        raise ValueError("A custom loss needs metrics to stop early on. Give one, or set early_stopping=False.")
    if "huber" in names and params.huber_delta == "auto":
        params = dataclasses.replace(params, huber_delta=automatic_huber_delta(rows.target, rows.weights))
    metrics = [make_metric(name, loss, n_classes, params) for name in names]
    if len({metric.name for metric in metrics}) < len(metrics):
        raise ValueError(f"metrics must have different names, but are {[metric.name for metric in metrics]}.")
    return metrics


def check_callbacks(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else None
    if listed is None or not all(map(callable, listed)):
        raise TypeError(f"callbacks must be a list of functions, not {callbacks!r}.")
    return listed
