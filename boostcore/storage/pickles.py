"""Keeps the package's layout out of pickles, and opens those of 0.1.0, which name it."""

import copyreg
import sys
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)

# Pickles hold this name, so it must not change.
_BLANK = "_blank"
# The classes that pickles and skops files of 0.1.0 name, in modules that are gone.
_MOVED_CLASSES = {
    "boostcore.data.expansion": ["Expansion"],
    "boostcore.data.splines": ["Spline"],
    "boostcore.ensembles.cross_validation": ["CrossValidation"],
    "boostcore.ensembles.gradient_descent": ["GradientDescent", "Path"],
    "boostcore.ensembles.linear_rows": ["LinearTask"],
    "boostcore.model.predictor": ["TreePredictor"],
}


def pickle_by_public_name(cls: _Class, owner: Any = None) -> _Class:
    """Make a pickle call `boostcore.<name>._blank` for an empty instance, and fill that with its `__getstate__`.

    The name is the class's own, or that of the public function that is its `owner`. To set `__module__` instead would
    hide the class from `inspect.getsource` and from doctest.
    """

    def blank() -> Any:
        return object.__new__(cls)

    owner = owner or cls
    blank.__module__, blank.__qualname__ = "boostcore", f"{owner.__name__}.{_BLANK}"
    setattr(owner, _BLANK, blank)
    copyreg.pickle(cls, lambda instance: (blank, (), instance.__getstate__()))
    return cls


def stand_in_for_moved_classes() -> None:
    """Let a pickle of 0.1.0 bring each such object back as a `SimpleNamespace` of its attributes."""
    for name, classes in _MOVED_CLASSES.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(dict.fromkeys(classes, SimpleNamespace))
