"""Errors that say where to find an attribute that users look for on the wrong class."""

from collections.abc import Callable
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)


def pointing_to(**replacements: str) -> Callable[[_Class], _Class]:
    """Decorate a class. The names stay absent from it, for `hasattr`, `dir` and type checkers alike."""

    def explain(self: Any, name: str) -> Any:
        if name in replacements:
            raise AttributeError(f"{type(self).__name__} has no {name}. Use {replacements[name]}.")
        # Fails again, but with the first error's own words, such as a property's.
        return object.__getattribute__(self, name)

    def decorate(cls: _Class) -> _Class:
        cls.__getattr__ = explain  # type: ignore[attr-defined]
        return cls

    return decorate
