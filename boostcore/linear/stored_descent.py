"""The state of gradient descent as plain values for a pickle, and the migration of the state that 0.1.0 pickled."""

import dataclasses
from types import SimpleNamespace
from typing import Any

from boostcore.data.design.expansion import Expansion
from boostcore.linear.gradient_descent import DescentState, GradientDescent, Path
from boostcore.linear.moments import Moments
from boostcore.linear.problem import Coefficients
from boostcore.linear.task import LinearTask
from boostcore.losses.registry import make_loss
from boostcore.model.additive import Additive
from boostcore.model.seen_rows import SeenRows
from boostcore.schema import Schema

# The parts of a `DescentState` that are records. Pickles hold the names of their fields, and of its own.
_RECORDS = {"moments": Moments, "last": Coefficients, "result": Coefficients, "seen": SeenRows}


def store_descent(descent: Any) -> dict[str, Any]:
    """Take a `GradientDescent`, or the stand-in for one of 0.1.0. The schema is left to the model."""
    state = dict(vars(descent.state))
    path = [(n_passes, body.centres, body.means, body.steps.T, cost) for n_passes, body, cost in descent.path.points]
    return {
        "params": descent.params,
        "classes": descent.task.classes,
        "state": state | {name: state[name] and vars(state[name]) for name in _RECORDS},
        "path": path,
        "stride": descent.path.stride,
    }


def restore_descent(stored: dict[str, Any] | SimpleNamespace, schema: Schema) -> GradientDescent:
    if isinstance(stored, SimpleNamespace):
        stored = _from_first_release(stored)
    params, classes, state, expansion = stored["params"], stored["classes"], stored["state"], Expansion(schema)
    loss = make_loss(params.loss, None if classes is None else len(classes), params)
    records = {name: state[name] and record(**state[name]) for name, record in _RECORDS.items()}
    points = [
        (n_passes, Additive.of_coefficients(expansion, *arrays), cost) for n_passes, *arrays, cost in stored["path"]
    ]
    task = LinearTask(classes, schema=schema, loss=loss)
    return GradientDescent(params, task, DescentState(**state | records), Path(points, stored["stride"]))


def _from_first_release(old: SimpleNamespace) -> dict[str, Any]:
    """Its state was a set of attributes, most of them private, and had no record of the rows that it had seen."""
    attributes = {name.lstrip("_"): value for name, value in vars(old).items()}
    attributes["automatic"] = ["huber_delta"] if attributes["delta_is_automatic"] else []
    state = SimpleNamespace(**{each.name: attributes.get(each.name) for each in dataclasses.fields(DescentState)})
    path = Path(old.path.points, vars(old.path)["_stride"])
    return store_descent(SimpleNamespace(params=old.params, task=old.task, state=state, path=path))
