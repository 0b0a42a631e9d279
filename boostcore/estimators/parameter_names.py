"""Makes an estimator answer an unknown parameter with our name for it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from sklearn.base import BaseEstimator

from boostcore.checks.foreign_names import require_known

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Estimator = TypeVar("_Estimator")


class NamingEstimator(BaseEstimator):
    def set_params(self, **params: Any) -> Self:
        """Set parameters, or with `name__parameter` those of a nested estimator."""
        # A ValueError, as in scikit-learn. Nested names are for the nested estimator to check.
        require_known([name for name in params if "__" not in name], self.get_params(deep=True), ValueError)
        return super().set_params(**params)


def check_keywords(function: _Function) -> _Function:
    """Check the keywords' names before the call. scikit-learn reads the signature, which stays as it was."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        require_known(keywords, known)
        return function(*arguments, **keywords)

    return cast(_Function, checked)


def check_constructor(estimator: type[_Estimator]) -> type[_Estimator]:
    """Apply `check_keywords` to a constructor that `dataclass` wrote."""
    estimator.__init__ = check_keywords(estimator.__init__)  # type: ignore[method-assign]
    return estimator
