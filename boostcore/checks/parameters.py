"""How a parameter is declared once, as a dataclass field, and then checked, recorded and documented from that."""

import dataclasses
import inspect
import textwrap
from collections.abc import Mapping
from typing import Any, TypeVar

from boostcore.checks import validators as accept
from boostcore.checks.foreign_names import require_known

_Parameters = TypeVar("_Parameters")


AUTO = ("auto",)


def parameter(default: Any, check: accept.Check, doc: str, *, shapes_model: bool = True) -> Any:
    """Declare a parameter. One that does not shape the model stays out of its file."""
    return dataclasses.field(default=default, metadata={"check": check, "doc": doc, "shapes_model": shapes_model})


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def checked_where_used(name: str, value: Any) -> Any:
    return value


def check_parameters(declared: type[_Parameters], given: Mapping[str, Any]) -> _Parameters:
    """Return the given values, and the defaults of the rest, checked and as built-in types."""
    fields = {field.name: field for field in _fields(declared)}
    require_known(given, fields)
    return declared(
        **{name: field.metadata["check"](name, given.get(name, field.default)) for name, field in fields.items()}
    )


def model_shaping(parameters: Any) -> dict[str, Any]:
    """Return the parameters that a model records."""
    return {
        field.name: getattr(parameters, field.name) for field in _fields(parameters) if field.metadata["shapes_model"]
    }


def document_parameters(declared: type[_Parameters]) -> type[_Parameters]:
    """Put the declarations, in numpydoc form, in place of `{parameters}` in a class's docstring."""
    entries = [
        f"{field.name} : default {field.default!r}\n"
        + textwrap.indent(textwrap.fill(field.metadata["doc"], 100), " " * 4)
        for field in _fields(declared)
    ]
    declared.__doc__ = inspect.cleandoc(declared.__doc__ or "").replace("{parameters}", "\n".join(entries))
    return declared


def _fields(declared: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(declared)
