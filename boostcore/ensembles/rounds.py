"""The one loop over rounds, with early stopping, the progress bar and the user's callbacks."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Protocol

from boostcore.model.model import Model

History = dict[str, list[float]]


class Ensemble(Protocol):
    def add_round(self, number: int) -> dict[str, float]:
        """Fit round `number`, counted from 0, and return its metrics."""

    def model(self, n_rounds: int, history: History) -> Model:
        """Return the model of the first rounds."""


@dataclass(frozen=True)
class Progress:
    """What a callback sees: the number of finished rounds, the last one's metrics, and the model so far."""

    round: int
    metrics: Mapping[str, float]
    _make_model: Callable[[], Model] = field(repr=False)

    @functools.cached_property
    def model(self) -> Model:
        return self._make_model()


Callback = Callable[[Progress], Any]


class EarlyStopping:
    """A callback that stops `patience` rounds after the lowest value of a metric, and remembers that round."""

    def __init__(self, metric: str, patience: int) -> None:
        self._metric, self._patience = metric, patience
        self._best_value, self.best_round = float("inf"), 0

    def __call__(self, progress: Progress) -> bool:
        if progress.metrics[self._metric] < self._best_value:
            self._best_value, self.best_round = progress.metrics[self._metric], progress.round
        return progress.round - self.best_round >= self._patience


def run_rounds(
    ensemble: Ensemble, n_rounds: int, stopping: EarlyStopping | None, callbacks: Iterable[Callback], verbose: bool
) -> Model:
    history: History = {}

    def model_after(n_finished: int) -> Model:
        return ensemble.model(n_finished, {name: values[:n_finished] for name, values in history.items()})

    with _progress_bar(n_rounds) if verbose else contextlib.nullcontext(None) as bar:
        watchers = [watcher for watcher in (stopping, bar, *callbacks) if watcher is not None]
        for n_finished in range(1, n_rounds + 1):
            metrics = ensemble.add_round(n_finished - 1)
            for name, value in metrics.items():
                history.setdefault(name, []).append(value)
            progress = Progress(n_finished, MappingProxyType(metrics), functools.partial(model_after, n_finished))
            # A list, so that every callback sees the last round too.
            if any([watcher(progress) for watcher in watchers]):  # noqa: C419
                break
    return ensemble.model(stopping.best_round if stopping else n_finished, history)


@contextlib.contextmanager
def _progress_bar(n_rounds: int) -> Iterator[Callback]:
    from tqdm.auto import tqdm

    with tqdm(total=n_rounds, unit="round") as bar:

        def advance(progress: Progress) -> None:
            bar.set_postfix(progress.metrics, refresh=False)
            bar.update()

        yield advance
