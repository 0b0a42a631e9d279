"""Makes a class of declared parameters an estimator that answers an unknown one with our name for it."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast, dataclass_transform

from sklearn.base import BaseEstimator

from boostcore.checks.foreign_names import require_known
from boostcore.checks.parameters import document_parameters
from boostcore.storage.pickles import pickle_by_public_name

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


@dataclass_transform(kw_only_default=True, eq_default=False)
def public_estimator(estimator: type[_Estimator]) -> type[_Estimator]:
    """Write the constructor and the docstring's list of parameters from their declarations."""
    dataclasses.dataclass(estimator, kw_only=True, repr=False, eq=False)
    estimator.__init__ = check_keywords(estimator.__init__)  # type: ignore[method-assign]
    return pickle_by_public_name(document_parameters(estimator))
