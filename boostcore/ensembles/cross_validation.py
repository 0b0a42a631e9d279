"""`cross_validate`: a model for each fold of one binned Dataset."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.data.dataset import Dataset
from boostcore.ensembles.declaring import check_parameters, is_auto
from boostcore.ensembles.folds import check_cv
from boostcore.ensembles.held_out import dataset_folds
from boostcore.ensembles.parameters import TrainingParameters
from boostcore.ensembles.task import find_task
from boostcore.ensembles.training import Request, Training
from boostcore.model.model import Model
from boostcore.model.outputs import finish
from boostcore.runtime.spill import spilling


@dataclass(frozen=True)
class CrossValidation:
    """`scores` maps each metric to its held-out values, shaped (folds, rounds). `best_round` follows the first's mean.

    `predictions` has each row's response from the model that did not train on it: the mean if there are several,
    and NaN if there is none.
    """

    scores: dict[str, np.ndarray]
    best_round: int | None
    predictions: np.ndarray
    models: list[Model]


def cross_validate(data: Dataset, *, loss: Any, cv: Any = 5, groups: Any = None, **params: Any) -> CrossValidation:
    """Train a model on each fold. The bins are shared, and everything that depends on the target is not.

    Parameters
    ----------
    data, loss, **params
        As for `train`. Every fold runs all `n_estimators` rounds: stopping on its test rows would flatter it.
    cv : int, splitter or list of splits
        A number of folds shuffles the rows, spreads each class evenly, and keeps groups or queries whole.
    groups : vector, optional

    Returns
    -------
    object with `scores`, `best_round`, `predictions` and `models`
        `scores` maps each metric to its held-out values, shaped (folds, rounds). `predictions` are out of fold,
        after the last round.

    Examples
    --------
    >>> import boostcore
    >>> data = boostcore.Dataset([[x] for x in range(40)], range(40))
    >>> boostcore.cross_validate(data, loss="squared_error", cv=4, n_estimators=10).scores["squared_error"].shape
    (4, 10)
    """
    given = check_parameters(TrainingParameters, params | {"loss": loss})
    if not isinstance(data, Dataset):
        raise TypeError(f"cross_validate takes a boostcore.Dataset(X, y), not a {type(data).__name__}.")
    if given.early_stopping is True or given.checkpoint_path is not None or given.max_time is not None:
        raise ValueError("cross_validate runs every round, without early_stopping, max_time or checkpoint_path.")
    with spilling(data._cache_dir):
        return _train_folds(data, given, cv, groups, params | {"loss": loss})


def _train_folds(
    data: Dataset, given: TrainingParameters, cv: Any, groups: Any, params: dict[str, Any]
) -> CrossValidation:
    task, models = find_task(data, given), []
    folds = dataset_folds(
        check_cv("cv", 5 if cv is None else cv), data, task.encode(data._rows), groups, task, given.random_state
    )
    given_row = np.arange(len(data)) if data._kept is None else data._kept
    totals: Any = 0.0
    n_predictions = np.zeros(len(data))
    for training_rows, test_rows in folds:
        request = Request(validation=data.subset(given_row[test_rows]), classes=task.classes)
        training = Training(data.subset(given_row[training_rows]), params | {"early_stopping": False}, request)
        models.append(training.run())
        # What the first fold chose holds for the others, so that their rounds can be compared.
        params |= {name: getattr(training.params, name) for name, value in vars(given).items() if is_auto(value)}
        assert training.ensemble.validation is not None
        response = finish(training.ensemble.validation.scores, "response", models[-1]._link, None)
        totals = totals + np.zeros((len(data), *response.shape[1:]))
        np.add.at(totals, given_row[test_rows], response)
        np.add.at(n_predictions, given_row[test_rows], 1)

    scores = {
        each.name: np.array([model.history[f"validation_{each.name}"] for model in models]) for each in training.metrics
    }
    best_round = None
    for first in training.metrics[:1]:
        best_round = int(np.argmin(scores[first.name].mean(axis=0) * (-1 if first.higher_is_better else 1))) + 1
    return CrossValidation(scores, best_round, (totals.T / np.where(n_predictions, n_predictions, np.nan)).T, models)
