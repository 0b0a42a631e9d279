"""`train`: from a Dataset and parameters to a Model."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from boostcore.data.dataset import Dataset, Rows
from boostcore.data.targets import find_classes, storable_classes
from boostcore.ensembles.boosting import GradientBoosting, Problem
from boostcore.ensembles.defaults import resolve_auto
from boostcore.ensembles.examples import Task, hold_out, read_validation, weigh_classes
from boostcore.ensembles.line_search import LineSearchBoosting
from boostcore.ensembles.parameters import TrainingParameters, check_parameters, model_shaping
from boostcore.ensembles.rounds import Callback, EarlyStopping, run_rounds
from boostcore.losses.catalogue import CLASSIFICATION_LOSSES, make_loss
from boostcore.model.model import Model
from boostcore.runtime.threads import count_threads
from boostcore.validators import one_of


def train(
    data: Dataset, *, loss: str, validation: Any = None, callbacks: Iterable[Callback] = (), **params: Any
) -> Model:
    """Fit gradient-boosted trees.

    Parameters
    ----------
    data : Dataset
    loss : {"squared_error", "log_loss"}
        Log loss takes the target as class labels.
    validation : Dataset, (X, y) or (X, y, sample_weight), optional
        Rows that are scored after each round and never trained on. They turn early stopping on.
    callbacks : list of functions
        Each is called after every round with an object that has `round`, `metrics` and `model`, and stops the fit
        by returning True.
    **params
        The parameters of `GradientBoostingClassifier`. Those of binning must agree with `data`.

    Examples
    --------
    >>> import boostcore
    >>> data = boostcore.Dataset([[0], [1], [2], [3]], [1.0, 1.0, 5.0, 5.0])
    >>> model = boostcore.train(data, loss="squared_error", n_estimators=1, learning_rate=1)
    >>> model.predict([[0.5], [2.5]]).round(6).tolist()
    [1.0, 5.0]
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"train takes a boostcore.Dataset(X, y), not a {type(data).__name__}.")
    one_of("squared_error", "log_loss")("loss", loss)
    callbacks = _check_callbacks(callbacks)
    given = check_parameters(TrainingParameters, data._binning_parameters(params) | params)
    if given.early_stopping == "auto":
        given.early_stopping = validation is not None

    task = _find_task(data, loss, given.class_weight)
    training, held_out = _split_rows(data, validation, task, given)
    resolved = resolve_auto(given, len(training))
    objective = make_loss(loss, None if task.classes is None else len(task.classes))
    make_model = functools.partial(
        Model,
        schema=data._binning.schema,
        link=objective.link,
        classes=None if task.classes is None else storable_classes(task.classes),
        params={"loss": loss} | model_shaping(resolved) | _recorded_class_weight(given.class_weight, task),
    )
    boosting = LineSearchBoosting if resolved.leaf_update == "line_search" else GradientBoosting
    ensemble = boosting(Problem(objective, data._binning, training, held_out, make_model), resolved)
    stopping = EarlyStopping(f"validation_{loss}", resolved.n_iter_no_change) if resolved.early_stopping else None
    return run_rounds(ensemble, resolved.n_estimators, stopping, callbacks, resolved.verbose)


def _check_callbacks(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else None
    if listed is None or not all(map(callable, listed)):
        raise TypeError(f"callbacks must be a list of functions, not {callbacks!r}.")
    return listed


def _find_task(data: Dataset, loss: str, class_weight: Any) -> Task:
    if loss in CLASSIFICATION_LOSSES:
        classes = find_classes(data._rows.target)
        return Task(classes, weigh_classes(class_weight, classes, data._rows))
    if class_weight is not None:
        raise ValueError(f"class_weight needs a classification loss, not {loss!r}.")
    return Task()


def _split_rows(data: Dataset, validation: Any, task: Task, params: TrainingParameters) -> tuple[Rows, Rows | None]:
    rows = task.encode(data._rows)
    if validation is not None:
        try:
            return rows, task.encode(read_validation(validation, data, count_threads(params.n_jobs)))
        except (ValueError, TypeError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"In the validation data: {error}") from error
    if params.early_stopping:
        return hold_out(rows, params.validation_fraction, task.classes is not None, params.random_state)
    return rows, None


def _recorded_class_weight(class_weight: Any, task: Task) -> dict[str, Any]:
    """A mapping is recorded as a list in the order of the classes, since JSON's keys can only be text."""
    if isinstance(class_weight, Mapping) and task.class_weights is not None:
        return {"class_weight": task.class_weights.tolist()}
    return {}
