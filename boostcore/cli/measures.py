"""The metrics that `train` and `evaluate` print, for any model, from its predictions."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

from boostcore.cli.labels import as_classes
from boostcore.collective.row_shard import RowShard
from boostcore.data.tables.targets import (
    check_target,
    class_positions,
    group_numbers,
    numeric_target,
    read_weights,
    relative_weights,
)
from boostcore.losses.links import Link
from boostcore.losses.loss import Loss
from boostcore.losses.registry import automatic_parameters, make_loss, recorded_loss
from boostcore.metrics.metrics import SHORT_NAMES, make_metric
from boostcore.model.model import Model, parts_of
from boostcore.model.parts import ModelParts

RANKING_METRICS = ["ndcg@10", "map@10"]

# A batch's responses, targets, weights and queries.
Predicted = tuple[np.ndarray, pa.ChunkedArray, pa.ChunkedArray | None, pa.ChunkedArray | None]


def measure(model: Model, batches: Iterable[Predicted], asked: Sequence[str] = ()) -> tuple[int, dict[str, float]]:
    """Return the number of rows that have a weight, and the metrics that suit the model after those `asked` for."""
    responses, targets, weights, queries = zip(*batches, strict=True)
    if model.classes is not None:
        targets = tuple(as_classes(labels, model.classes.tolist()) for labels in targets)
    response, target = np.concatenate(responses), _joined(targets)
    if not len(response):
        raise ValueError("The data have no rows to measure the model on.")
    weight = read_weights(_joined(weights), len(response))
    kept = np.arange(len(response)) if weight is None else np.flatnonzero(weight)
    target, query = check_target(target[kept], kept), _joined(queries)

    params, n_classes = SimpleNamespace(**model.params), None if model.classes is None else len(model.classes)
    loss = make_loss(_stand_in_loss(parts_of(model)), n_classes, params)
    rows = SimpleNamespace(
        targets=numeric_target(target) if model.classes is None else class_positions(target, model.classes) * 1.0,
        scores=_scores(response[kept], loss.link),
        weights=None if weight is None else relative_weights(weight[kept]),
        queries=None if query is None else group_numbers(query[kept], "The query"),
        shard=RowShard(len(kept)),
        loss=loss,
        n_threads=1,
    )
    names = [*asked, *_usual_metrics(model.params, loss, rows.targets)]
    vars(params).update(automatic_parameters(names, params, rows.targets, rows.weights))
    metrics = [make_metric(name, loss, n_classes, params) for name in dict.fromkeys(names)]
    return len(kept), {metric.name: metric.of(rows) for metric in metrics}


def _joined(pieces: Sequence[pa.ChunkedArray | None]) -> Any:
    return None if pieces[0] is None else np.concatenate([np.asarray(piece) for piece in pieces])


def _stand_in_loss(parts: ModelParts) -> str:
    """A loss that has the model's response, whichever learner made it."""
    if parts.classes is not None:
        return "log_loss" if parts.link.gives_probabilities else "hinge"
    return "quantile" if parts.quantile_levels else "squared_error"


def _scores(response: np.ndarray, link: Link) -> np.ndarray:
    """Undo a stand-in's link, and return the shape (outputs, rows)."""
    scores = np.ascontiguousarray(np.atleast_2d(response.T))
    if not link.gives_probabilities:
        return scores
    certain = np.finfo(np.float64).eps
    scores = np.clip(scores, certain, 1 - certain)
    return np.log(scores) if link.couples_outputs else np.log(scores) - np.log1p(-scores)


def _usual_metrics(params: dict[str, Any], stand_in: Loss, targets: np.ndarray) -> list[str]:
    if stand_in.classifies:
        return [stand_in.name, "accuracy"] + ["auc"] * bool(np.ptp(targets))
    own = recorded_loss(params)
    if own.ranks:
        return RANKING_METRICS
    # AdaBoost.R2 has an "exponential" loss too, which is not the one for classes.
    is_measurable = own.default_metric() is not None and not own.classifies
    has_short_name = own.name in dict(SHORT_NAMES.values())
    return [own.name] * (is_measurable and not has_short_name) + list(SHORT_NAMES) * (stand_in.n_outputs == 1)
