"""The libraries that only some features need."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module, or raise an error that names the extra which brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f"This needs {module}, which the `{extra}` extra brings. In a clone, run: pip install '.[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from error
