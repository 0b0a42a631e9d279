"""Class labels, which keep the spelling that they had in training and are recognised in any other."""

import contextlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def as_classes(labels: pa.ChunkedArray, classes: Iterable[Any]) -> pa.ChunkedArray:
    """Replace each label by its class: the one spelt the same, or else the one of equal value, as 1.0 is to 1."""
    classes = list(classes)
    by_value, by_text = {_value(each): each for each in classes}, {str(each): each for each in classes}
    labels = labels.cast(labels.type.value_type) if pa.types.is_dictionary(labels.type) else labels
    distinct = labels.unique()
    distinct = distinct.filter(pc.invert(distinct.is_null(nan_is_null=True)))
    found = [by_text.get(str(label), by_value.get(_value(label))) for label in distinct.to_pylist()]
    if None in found:
        raise ValueError(f"The label {distinct[found.index(None)].as_py()!r} does not occur in the training rows.")
    return pc.take(pa.array(found, pa.array(classes[:1]).type), pc.index_in(labels, distinct))


def _value(label: Any) -> Any:
    if not isinstance(label, str):
        return label
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(label.replace(",", "."))
    return {"true": True, "false": False}.get(label.lower(), label)
