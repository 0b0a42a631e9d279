"""`cross_validate`: a model for each fold of one binned Dataset."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.boosting.train import FitInputs, Training, check_callbacks, stops_early
from boostcore.boosting.validation import dataset_folds
from boostcore.checks.parameters import check_parameters, is_auto
from boostcore.data.dataset import Dataset, state_of
from boostcore.data.tables.row_order import require_same_order
from boostcore.data.tables.targets import read_vector
from boostcore.metrics.metrics import Metric
from boostcore.model.model import Model, parts_of
from boostcore.model.predict.outputs import finish
from boostcore.runtime.spill import allocate_on_disk
from boostcore.storage.pickles import pickle_by_public_name
from boostcore.training.folds import check_cv
from boostcore.training.parameters import TrainingParameters
from boostcore.training.rounds import Callback, EarlyStopping, History, Progress, run_rounds, time_limit
from boostcore.training.task import find_task
from boostcore.training.unused import refuse_unused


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


def cross_validate(
    data: Dataset, *, loss: Any, cv: Any = 5, groups: Any = None, callbacks: Iterable[Callback] = (), **params: Any
) -> CrossValidation:
    """Train a model on each fold. The bins are shared, and everything that depends on the target is not.

    Parameters
    ----------
    data, loss, **params
        As for `train`. Under `n_iter_no_change` or `early_stopping=True` the folds stop together, once the mean of
        their first metric no longer improves, and all keep its best round.
    cv : int, splitter or list of splits
        A number of folds shuffles the rows, spreads each class evenly, and keeps groups or queries whole.
    groups : vector, optional
    callbacks : list of functions
        As for `train`. They see the mean `metrics` over the folds, and the first fold's `model`.

    Returns
    -------
    object with `scores`, `best_round`, `predictions` and `models`
        `scores` maps each metric to its held-out values, shaped (folds, rounds). `predictions` are out of fold,
        from `models`.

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
    require_same_order(state_of(data).index, groups=groups)
    refuse_unused(given, ["checkpoint_path", "validation_fraction"], "in cross_validate")
    callbacks, stops = check_callbacks(callbacks), stops_early(given, has_validation=False)
    if given.max_time is not None:
        callbacks.append(time_limit(time.monotonic(), given.max_time))
    with allocate_on_disk(state_of(data).cache_dir):
        folds = _set_up_folds(data, given, cv, groups, params | {"loss": loss, "early_stopping": stops})
        # Folds that nothing watches need not be in memory together.
        batches = [list(folds)] if stops or callbacks else ([fold] for fold in folds)
        return _summarise([result for batch in batches for result in _FoldsInStep(batch).run(callbacks)], len(data))


pickle_by_public_name(CrossValidation, cross_validate)


@dataclass(frozen=True)
class _Fold:
    training: Training
    test_rows: np.ndarray

    @property
    def test_scores(self) -> np.ndarray:
        validation = self.training.ensemble.boosting.validation
        assert validation is not None
        return validation.scores.copy()


@dataclass(frozen=True)
class _Result:
    model: Model
    metrics: list[Metric]
    test_rows: np.ndarray
    response: np.ndarray


def _set_up_folds(
    data: Dataset, given: TrainingParameters, cv: Any, groups: Any, params: dict[str, Any]
) -> Iterator[_Fold]:
    task, cv = find_task(data, given), check_cv("cv", 5 if cv is None else cv)
    groups = None if groups is None else read_vector(groups, "groups", len(data))
    kept = state_of(data).kept
    given_row = np.arange(len(data)) if kept is None else kept
    for rest, test in dataset_folds(cv, data, task.encode(state_of(data).rows), groups, task, given.random_state):
        own_groups = None if groups is None else groups[given_row[rest]]
        request = FitInputs(data.subset(given_row[test]), own_groups, classes=task.classes)
        training = Training(data.subset(given_row[rest]), params, request)
        # What the first fold chose holds for the others, so that their rounds can be compared.
        params |= {name: getattr(training.params, name) for name, value in vars(given).items() if is_auto(value)}
        yield _Fold(training, given_row[test])


class _FoldsInStep:
    """An `Ensemble` whose round is one of each fold, and whose metrics are their means."""

    def __init__(self, folds: list[_Fold]) -> None:
        self._folds = folds
        self._histories: list[History] = [{} for _ in folds]

    def add_round(self, number: int) -> dict[str, float]:
        for fold, history in zip(self._folds, self._histories, strict=True):
            for name, value in fold.training.ensemble.add_round(number).items():
                history.setdefault(name, []).append(value)
        return {name: float(np.mean([each[name][-1] for each in self._histories])) for name in self._histories[0]}

    def model(self, n_rounds: int, history: History) -> Model:
        return self._folds[0].training.ensemble.model(n_rounds, history)

    def run(self, callbacks: list[Callback]) -> list[_Result]:
        params, metrics = self._folds[0].training.params, self._folds[0].training.metrics
        stopping, best_scores = None, list[np.ndarray]()
        if params.early_stopping:
            stopping = EarlyStopping(
                f"validation_{metrics[0].name}", params.n_iter_no_change, metrics[0].higher_is_better
            )

        def keep_best_scores(progress: Progress) -> None:
            if stopping is not None and stopping.best_round == progress.round:
                best_scores[:] = [fold.test_scores for fold in self._folds]

        n_rounds = run_rounds(
            self, params.n_estimators, stopping, [keep_best_scores, *callbacks], params.verbose
        ).n_rounds
        results = []
        for place, (fold, history) in enumerate(zip(self._folds, self._histories, strict=True)):
            model = fold.training.ensemble.model(n_rounds, history)
            scores = best_scores[place] if best_scores else fold.test_scores
            results.append(
                _Result(model, metrics, fold.test_rows, finish(scores, "response", parts_of(model).link, None))
            )
        return results


def _summarise(results: list[_Result], n_rows: int) -> CrossValidation:
    totals, n_predictions = np.zeros((n_rows, *results[0].response.shape[1:])), np.zeros(n_rows)
    for result in results:
        np.add.at(totals, result.test_rows, result.response)
        np.add.at(n_predictions, result.test_rows, 1)
    models, metrics = [result.model for result in results], results[0].metrics
    scores = {each.name: np.array([model.history[f"validation_{each.name}"] for model in models]) for each in metrics}
    best_round = None
    for first in metrics[:1]:
        best_round = int(np.argmin(scores[first.name].mean(axis=0) * (-1 if first.higher_is_better else 1))) + 1
    return CrossValidation(scores, best_round, (totals.T / np.where(n_predictions, n_predictions, np.nan)).T, models)
