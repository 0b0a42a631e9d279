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
from boostcore.losses.registry import REGRESSION_LOSSES, make_loss
from boostcore.metrics.metrics import make_metric
from boostcore.model.model import Model, parts_of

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
    loss = make_loss(_stand_in_loss(model), n_classes, params)
    rows = SimpleNamespace(
        targets=numeric_target(target) if model.classes is None else class_positions(target, model.classes) * 1.0,
        scores=_scores(response[kept], loss.link),
        weights=None if weight is None else relative_weights(weight[kept]),
        queries=None if query is None else group_numbers(query[kept], "The query"),
        shard=RowShard(len(kept)),
        loss=loss,
        n_threads=1,
    )
    names = dict.fromkeys([*asked, *_usual_metrics(model, loss.n_outputs, rows.targets)])
    return len(kept), {name: make_metric(name, loss, n_classes, params).of(rows) for name in names}


def _joined(pieces: Sequence[pa.ChunkedArray | None]) -> Any:
    return None if pieces[0] is None else np.concatenate([np.asarray(piece) for piece in pieces])


def _stand_in_loss(model: Model) -> str:
    """A loss that has the model's response, whichever learner made it."""
    if model.classes is not None:
        return "hinge" if parts_of(model).link == "margins" else "log_loss"
    return "quantile" if model.params.get("loss") == "quantile" else "squared_error"


def _scores(response: np.ndarray, link: str) -> np.ndarray:
    """Undo the link, and return the shape (outputs, rows)."""
    scores = np.ascontiguousarray(np.atleast_2d(response.T))
    if link not in ("logistic", "softmax"):
        return scores
    certain = np.finfo(np.float64).eps
    scores = np.clip(scores, certain, 1 - certain)
    return np.log(scores) if link == "softmax" else np.log(scores) - np.log1p(-scores)


def _usual_metrics(model: Model, n_outputs: int, targets: np.ndarray) -> list[str]:
    own = model.params.get("loss")
    if model.classes is not None:
        return ["hinge" if parts_of(model).link == "margins" else "log_loss", "accuracy"] + ["auc"] * bool(
            np.ptp(targets)
        )
    if own == "lambdarank":
        return RANKING_METRICS
    is_other = own in REGRESSION_LOSSES and own not in ("squared_error", "absolute_error")
    return [str(own)] * is_other + ["rmse", "mae"] * (n_outputs == 1)
