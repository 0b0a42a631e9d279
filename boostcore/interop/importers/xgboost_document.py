"""The document that XGBoost saves as JSON or as UBJSON, and the release that wrote it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostcore.checks.validators import require
from boostcore.interop.importers.float32 import to_float32
from boostcore.interop.importers.foreign import read_file
from boostcore.interop.importers.ubjson import is_ubjson, read_ubjson
from boostcore.limits import MAX_DECLARED_FEATURES, require_at_most

Document = Mapping[str, Any]
# The major and the minor version. Either may change what a document means, without a word in the document itself.
Release = tuple[int, int]

NEWEST_TESTED: Release = (3, 4)


def read_document(path: Any) -> Document:
    content = read_file(
        path, b"{", "the JSON or UBJSON that save_model writes. A dump or an old binary file will not do"
    )
    document = read_ubjson(content) if is_ubjson(content) else json.loads(content)
    if (release := release_of(document)) > NEWEST_TESTED:
        raise ValueError(
            f"XGBoost {_dotted(release)} wrote it, and boostcore knows the files of up to {_dotted(NEWEST_TESTED)}. "
            "Upgrade boostcore, or load the file in XGBoost and pass the Booster or estimator to from_xgboost, which "
            "checks it against XGBoost's own predictions"
        )
    if not document["learner"].get("feature_names"):
        n_features = int(document["learner"]["learner_model_param"]["num_feature"])
        advice = "Load it in XGBoost, and pass the Booster."
        require_at_most(n_features, MAX_DECLARED_FEATURES, "features without names", advice=advice)
    return document


def release_of(document: Document) -> Release:
    """Every release writes its version, so a document without one was not written by a new release."""
    major, minor, _ = read_numbers(document, "version", 3, int).tolist() if "version" in document else (0, 0, 0)
    return major, minor


def read_numbers(parent: Document, key: str, count: int | None, kind: type) -> np.ndarray:
    """Return a list as int64, or as float64 values that float32 can hold."""
    values = parent[key]
    if isinstance(values, np.ndarray):
        typed = kind is float or values.dtype.kind in "iu"
    else:
        typed = type(values) is list and set(map(type, values)) <= {bool, int, kind}
    require(typed and count in (None, len(values)), f"the type or length of {key}")
    return np.array(values, np.int64) if kind is int else to_float32(np.array(values, float)).astype(float)


def _dotted(release: Release) -> str:
    return ".".join(map(str, release))
