"""Class labels of any type, in the forms that a file can hold."""

import datetime
import re
from typing import Any

import numpy as np

from boostcore.data.tables.columns import plain_value
from boostcore.limits import MAX_LABEL_PADDING, require_at_most
from boostcore.schema import Category, Kind

# Text types are stored without their length, so that a file cannot declare a huge one.
_LABEL_TYPE = re.compile(r"b1|[iu][1248]|f[248]|[mM]8\[\w+\]|[OSU]")


def storable_classes(classes: np.ndarray) -> np.ndarray:
    """Return labels that a model file can hold: Python dates as NumPy's, and other objects as numbers or text."""
    if classes.dtype != object:
        return classes.astype(np.float64) if classes.dtype.type is np.longdouble else classes
    if all(type(label) is bytes and not label.endswith(b"\0") for label in classes):
        return classes.astype(bytes)
    if all(type(label) is datetime.date for label in classes):
        return classes.astype("datetime64[D]")
    plain = [plain_value(label) for label in classes]
    labels = [value if kind is Kind.NUMBER or kind is Kind.CATEGORY else str(label)
              for (kind, value), label in zip(plain, classes, strict=True)]  # fmt: skip
    return np.array(labels, dtype=object)


def encode_labels(classes: np.ndarray) -> dict[str, Any]:
    kind = classes.dtype.kind
    if kind in "SU":
        _check_padding(classes.tolist())
    if kind == "S":
        return {"type": kind, "labels": [label.decode("latin-1") for label in classes.tolist()]}
    labels = (classes.astype(np.int64) if kind in "mM" else classes).tolist()
    return {"type": kind if kind in "OU" else classes.dtype.str[1:], "labels": labels}


def decode_labels(stored: dict[str, Any]) -> np.ndarray:
    labels = stored["labels"]
    if not _LABEL_TYPE.fullmatch(stored["type"]) or not all(isinstance(label, Category) for label in labels):
        raise ValueError("it is inconsistent in its classes")
    if stored["type"] in "SU":
        _check_padding(labels)
    return np.array([label.encode("latin-1") for label in labels] if stored["type"] == "S" else labels, stored["type"])


def _check_padding(labels: list[Any]) -> None:
    lengths = list(map(len, labels))
    padding = len(lengths) * max(lengths, default=0) - sum(lengths)
    require_at_most(padding, MAX_LABEL_PADDING, "characters of padding", "The array of labels", "Give them as objects.")
