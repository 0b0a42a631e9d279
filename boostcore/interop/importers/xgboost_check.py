"""Checks a model that was imported from an XGBoost object against that object."""

import functools
from typing import Any

import numpy as np

from boostcore.checks.extras import import_extra
from boostcore.interop.importers.probing import own_prediction, probe_rows, require_agreement
from boostcore.interop.importers.xgboost_document import NEWEST_TESTED, Release
from boostcore.model.model import Model, parts_of

# These predict a class, which a tie between rounded scores could change.
_GIVING_LABELS = ("multi:softmax", "binary:hinge")
# The start and the link round a few times more than the rounds do.
_OTHER_ROUNDINGS = 16


def check_import(model: Model, source: Any, booster: Any, release: Release) -> None:
    """`source` is the booster itself, or the estimator around it."""
    by_margins = model.params["objective"] in _GIVING_LABELS
    # A Dask estimator needs a cluster to predict, and one with `missing=None` cannot predict at all.
    if source is booster or hasattr(type(source), "client") or source.missing is None:
        predict: Any = functools.partial(_predict_with_booster, source, booster, by_margins)
    else:
        predict = functools.partial(source.predict, output_margin=True) if by_margins else own_prediction(source)
    precision = float(np.finfo(np.float32).eps) * (model.n_rounds + _OTHER_ROUNDINGS)
    require_agreement(model, probe_rows(model), predict, "raw" if by_margins else "response", precision)
    if release > NEWEST_TESTED and "c" in (booster.feature_types or ()):
        _require_same_labels(model, booster)


def _predict_with_booster(source: Any, booster: Any, by_margins: bool, rows: np.ndarray) -> np.ndarray:
    from xgboost import DMatrix

    missing = np.nan if source is booster else source.missing
    # 0 stands for all the rounds.
    n_rounds = 0 if source is booster else getattr(source, "best_iteration", -1) + 1
    matrix = DMatrix(rows, missing=missing, nthread=1)
    return booster.predict(matrix, output_margin=by_margins, iteration_range=(0, n_rounds), validate_features=False)


def _require_same_labels(model: Model, booster: Any) -> None:
    """Probe rows hold the categories' numbers, so they cannot show that an untested release stores labels otherwise."""
    import_extra("pyarrow", "cli")
    dialect, categories = parts_of(model).schema.dialect, booster.get_categories(export_to_arrow=True)
    assert dialect is not None
    for position, (name, labels) in enumerate([] if categories.empty() else categories.to_arrow()):
        if tuple(() if labels is None else labels.to_pylist()) != dialect.labels.get(position, ()):
            raise ValueError(
                f"it stores the labels of {name!r} in a way that boostcore does not know. Upgrade boostcore"
            )
