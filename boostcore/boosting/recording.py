"""Makes Models of a gradient-boosted ensemble, with the record of how it was fitted."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from boostcore.boosting.booster import GradientBoosting, Problem
from boostcore.checks.parameters import model_shaping
from boostcore.data.tables.labels import storable_classes
from boostcore.model.model import Model, parts_of
from boostcore.model.parts import ModelParts
from boostcore.model.provenance import MAX_RECORDS, Provenance
from boostcore.model.seen_rows import SeenRows, hash_scores, surveyed_rows
from boostcore.training.parameters import TrainingParameters
from boostcore.training.rounds import History
from boostcore.training.task import Task

# The rounds on a table after which its rows are surveyed. Later scores tell more rows apart, and earlier ones outlast
# `truncate`. So a model keeps its last survey, and the last one up to an early round.
_SURVEYED_ROUNDS, _EARLY_ROUND = tuple(2**power for power in range(10)), 8


def recorded_parameters(params: TrainingParameters, task: Task) -> dict[str, Any]:
    """Return checked parameters in the form that a model holds."""
    recorded = model_shaping(params) | {"loss": "custom" if callable(params.loss) else params.loss}
    if isinstance(params.class_weight, Mapping) and task.class_weights is not None:
        # In the order of the classes, since JSON's keys can only be text.
        recorded["class_weight"] = task.class_weights.tolist()
    return recorded


class RecordedBoosting:
    """The `Ensemble` of a real fit. `cv_history` has the folds' mean metrics, which join those of its own rounds."""

    def __init__(
        self,
        boosting: GradientBoosting,
        problem: Problem,
        task: Task,
        params: TrainingParameters,
        provenance: Provenance,
        cv_history: History,
    ) -> None:
        self.boosting, self._provenance, self._cv_history = boosting, provenance, cv_history
        self._link, self._params = problem.loss.link, recorded_parameters(params, task)
        self._classes = None if task.classes is None else storable_classes(task.classes)
        self._n_rows = problem.n_rows
        self._surveyed, self._survey_shard = problem.training.shard.take(surveyed_rows(problem.n_rows))
        self._seen = [] if problem.earlier is None else list(parts_of(problem.earlier).provenance.seen)
        boosting.digest()  # now, since a callback may ask for the model while a team's other members are busy

    def add_round(self, number: int) -> dict[str, float]:
        metrics = self.boosting.add_round(number)
        if number + 1 - self.boosting.n_foreign in _SURVEYED_ROUNDS:
            rows = self.boosting.training
            hashes = hash_scores(rows.scores[:, self._surveyed], rows.targets[self._surveyed])
            self._seen = [each for each in self._seen if (each.n_rounds or 0) <= number]
            self._seen.append(SeenRows.of_survey(self._survey_shard.allgather(hashes), self._n_rows, number + 1))
        return metrics

    def model(self, n_rounds: int, history: History) -> Model:
        n_foreign = self.boosting.n_foreign
        foreign = [each for each in self._seen if (each.n_rounds or 0) <= n_foreign]
        own = [each for each in self._seen if n_foreign < (each.n_rounds or 0) <= n_rounds]
        early = [each for each in own[:-1] if (each.n_rounds or 0) <= n_foreign + _EARLY_ROUND]
        schema, body = self.boosting.predictor(n_rounds)
        return Model(
            ModelParts(
                schema=schema,
                body=body,
                link=self._link,
                classes=self._classes,
                params=self._params,
                history=history | self._cv_history,
                provenance=dataclasses.replace(
                    self._provenance, seen=(*foreign, *early[-1:], *own[-1:])[-MAX_RECORDS:]
                ),
            ).without_idle_labels()
        )
