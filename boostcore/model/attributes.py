"""A model of 0.1.0 that skops stored. That release gave skops no file to store, so it took each attribute in turn."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from boostcore.data.design.expansion import Expansion
from boostcore.data.design.splines import Spline
from boostcore.losses.links import Link
from boostcore.model.additive import Additive
from boostcore.model.predict.predictor import FIRST_FORMAT_MARK, TreePredictor
from boostcore.model.trees import Trees
from boostcore.schema import Dialect, Library


def parts_from_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return a `Model`'s constructor arguments. Building a part afresh gives it the fields that 0.1.0 lacked."""
    names = ("schema", "body", "link", "classes", "params", "history", "calibration")
    parts = {name: attributes[f"_{name}"] for name in names}
    schema, body = parts["schema"], parts["body"]
    if schema.dialect is not None:
        stored = {name: value for name, value in vars(schema.dialect).items() if name != "label_numbers"}
        schema = dataclasses.replace(schema, dialect=Dialect(Library(stored.pop("library")), **stored))
    # An expansion, a spline or a body of trees comes as the stand-in that `storage/pickles.py` gives for its old class.
    if isinstance(body, Additive):
        spline = body.expansion.spline and Spline(**vars(body.expansion.spline))
        body = dataclasses.replace(body, expansion=Expansion(schema, spline, body.expansion.ranges))
    else:
        trees = Trees(**vars(body.trees))
        trees.validate(schema)
        body = TreePredictor(trees, schema, body.fingerprint and FIRST_FORMAT_MARK + body.fingerprint)
    return parts | {"schema": schema, "body": body, "link": Link(parts["link"])}
