"""Blends of any scikit-learn estimators."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils import Bunch, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from boostcore.checks import validators as accept
from boostcore.data.tables.containers import Table, read_table
from boostcore.data.tables.row_order import require_same_order
from boostcore.data.tables.targets import class_positions, find_classes, numeric_target
from boostcore.ensembles import blending
from boostcore.ensembles.blending import BlendRows
from boostcore.ensembles.containers import training_columns
from boostcore.ensembles.member_metadata import metadata_router, route_to_members
from boostcore.estimators.base import TableEstimator, flat_target, log_probabilities
from boostcore.estimators.parameter_names import check_keywords
from boostcore.estimators.scores import accuracy, r_squared
from boostcore.model.conformal import was_trained_on
from boostcore.model.model import Model, parts_of
from boostcore.runtime.threads import count_threads
from boostcore.storage.pickles import pickle_by_public_name


class _Blend(TableEstimator):
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    @check_keywords
    def __init__(
        self,
        estimators: Any,
        *,
        method: str = "linear",
        final_estimator: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.method = method
        self.final_estimator = final_estimator
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **metadata: Any) -> Self:
        """Learn how to combine the members from held-out rows, and fit them on all rows.

        Parameters
        ----------
        X
            Whatever the members take. They get it in the same container.
        y, sample_weight
            As for `boostcore.Dataset`.
        groups : array, optional
            A label for each row, for `cv`. An integer `cv` keeps each group in one fold. Members that take `groups`
            get them too.
        **metadata
            Under scikit-learn's metadata routing, whatever else the members request.
        """
        require_same_order(X=X, y=y, sample_weight=sample_weight, groups=groups, **metadata)
        named, cv, seed = self._checked_members(), self._checked_cv(), accept.seed("random_state", self.random_state)
        final = self._checked_final_estimator()
        n_jobs = None if self.n_jobs is None else count_threads(self.n_jobs)
        table, members = _table_or_none(X), list(named.values())
        rows = BlendRows.read(X, flat_target(y), sample_weight, len(X) if table is None else table.n_rows)
        rows, classes, labels = self._encode(rows, members)
        rows = replace(rows, metadata={"groups": groups, **metadata})
        keywords = route_to_members(self, {} if self._prefit else named, rows.weights, rows.metadata)

        if not self._prefit:
            members = [blending.seeded_clone(member, seed) for member in members]
        if self.method == "uniform":
            fitted: dict[str, Any] = {"weights_": np.full(len(members), 1 / len(members))}
        elif self._prefit:
            _require_new_rows(named, rows)
            held_out = replace(rows, X=blending.member_outputs(members, rows.X, labels))
            fitted = _second_level(held_out, final, labels, seed)
        else:
            splits = blending.draw_splits(cv, rows, groups, is_classifier(self), seed)
            held_out = blending.out_of_fold(members, keywords, rows, splits, labels, n_jobs)
            fitted = _second_level(held_out, final, labels, seed)
        if not self._prefit:
            members = blending.fit_members(members, keywords, rows, labels, n_jobs)

        self._forget()
        self.__dict__.update(fitted)
        self.estimators_, self.named_estimators_ = members, Bunch(**dict(zip(named, members, strict=True)))
        if classes is not None:
            self.classes_ = classes
        if table is not None:
            self._remember_columns(table.n_columns, table.names)
        self._labels = labels
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and if `deep` each member as `name` and its parameters as `name__parameter`."""
        params = super().get_params(deep)
        for name, member in _named(self.estimators) if deep else []:
            params[name] = member
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set any parameter that `get_params` gives. A member's name replaces that member."""
        self.estimators = params.pop("estimators", self.estimators)
        named = _named(self.estimators)
        if any(name in params for name, _ in named):
            self.estimators = [(name, params.pop(name, member)) for name, member in named]
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return what the blend and its members request, for scikit-learn's metadata routing."""
        return metadata_router(self, {} if self._prefit else dict(_named(self.estimators)))

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if self._prefit:
            # What prefit members have learnt is part of the blend's settings.
            twin.estimators = copy.deepcopy(self.estimators)
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        theirs = [get_tags(member).input_tags for _, member in _named(self.estimators) if _is_estimator(member)]
        tags.input_tags.allow_nan = all(each.allow_nan for each in theirs)
        tags.input_tags.sparse = all(each.sparse for each in theirs)
        return tags

    @property
    def _prefit(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "prefit"

    def _checked_members(self) -> dict[str, Any]:
        named = _named(self.estimators)
        if not named:
            raise ValueError(f"estimators must list estimators or (name, estimator) pairs, not be {self.estimators!r}.")
        taken = set(self.get_params(deep=False))
        for name, member in named:
            if name in taken or "__" in name:
                raise ValueError(f"The name {name!r} in estimators is repeated, is a parameter's or holds '__'.")
            taken.add(name)
            self._require_own_kind(member, f"The member {name!r}")
            if self._prefit:
                _require_fitted(member, name)
        return dict(named)

    def _checked_cv(self) -> Any:
        if not isinstance(self.cv, str) and (hasattr(self.cv, "split") or isinstance(self.cv, Iterable)):
            return self.cv
        return accept.whole_number(2, also=("prefit",))("cv, unless a splitter or a list of splits,", self.cv)

    def _checked_final_estimator(self) -> Any:
        if accept.one_of("uniform", "linear", "stacking")("method", self.method) != "stacking":
            if self.final_estimator is not None:
                raise ValueError(f'final_estimator needs method="stacking", but method is {self.method!r}.')
            return None
        if self.final_estimator is None:
            return LogisticRegression(max_iter=1000) if is_classifier(self) else LinearRegression()
        self._require_own_kind(self.final_estimator, "final_estimator")
        return self.final_estimator

    def _require_own_kind(self, estimator: Any, role: str) -> None:
        kind, is_kind = ("classifier", is_classifier) if is_classifier(self) else ("regressor", is_regressor)
        if not (_is_estimator(estimator) and is_kind(estimator)):
            raise TypeError(f"{role} must be a scikit-learn {kind}, not {estimator!r}.")

    def _encode(self, rows: BlendRows, members: list[Any]) -> tuple[BlendRows, np.ndarray | None, np.ndarray | None]:
        """Return the rows with the target that members get, the classes, and the members' label for each class."""
        if not is_classifier(self):
            return replace(rows, y=numeric_target(rows.y)), None, None
        classes = blending.known_classes(members) if self._prefit else find_classes(rows.y)
        labels = classes if self._prefit else blending.member_labels(classes)
        return replace(rows, y=labels[class_positions(rows.y, classes)]), classes, labels

    def _blend(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if hasattr(self, "n_features_in_"):
            X = training_columns(X, self._read(X), getattr(self, "feature_names_in_", None))
        outputs = blending.member_outputs(self.estimators_, X, self._labels)
        if hasattr(self, "weights_"):
            return blending.weighted_mean(outputs, self.weights_)
        return blending.predict_final(self.final_estimator_, outputs, self._labels)


@pickle_by_public_name
class BlendingRegressor(RegressorMixin, _Blend):
    """A combination of regressors, learnt from their predictions for rows that they did not train on.

    Parameters
    ----------
    estimators : list of estimators, or of (name, estimator) pairs
        The members. One without a name takes its class's, in lower case.
    method : default 'linear'
        "uniform" averages the members. "linear" learns the weights, non-negative and of sum 1, of least squared
        error. "stacking" fits `final_estimator` to the members' predictions.
    final_estimator : default None
        The second level under "stacking". None is `LinearRegression`.
    cv : default 5
        A number of shuffled folds, a splitter, or a list of (train, test) rows. "prefit" takes the members as they
        are, and the rows given to `fit` must then be new to them.
    n_jobs : default None
        Members' fits to run at once, through joblib. None runs one at a time, which may itself use every core.
    random_state : default 0
        The seed of the folds, and of every estimator whose own `random_state` is None.

    Attributes
    ----------
    estimators_, named_estimators_
        The fitted members, in order and by name.
    weights_ : ndarray
        Each member's weight, except under "stacking".
    final_estimator_
        The fitted second level, under "stacking".

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from boostcore import BlendingRegressor, DecisionTreeRegressor
    >>> blend = BlendingRegressor([LinearRegression(), DecisionTreeRegressor()])
    >>> blend.fit([[x] for x in range(20)], range(20)).weights_.round(3).tolist()
    [1.0, 0.0]
    """

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted value of each row."""
        return self._blend(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions."""
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        return r_squared(y, self.predict(X), sample_weight)


@pickle_by_public_name
class BlendingClassifier(ClassifierMixin, _Blend):
    """A combination of classifiers' probabilities. A member without any gives its whole vote to one class.

    Parameters
    ----------
    estimators, cv, n_jobs, random_state
        As for `BlendingRegressor`. An integer `cv` spreads each class over the folds.
    method : default 'linear'
        "uniform" averages the members. "linear" learns the weights, non-negative and of sum 1, of least Brier score.
        "stacking" fits `final_estimator` to the members' probabilities.
    final_estimator : default None
        The second level under "stacking". None is `LogisticRegression`.

    Attributes
    ----------
    classes_ : ndarray
        The labels of y, or under "prefit" all that the members know.
    estimators_, named_estimators_, weights_, final_estimator_
        As for `BlendingRegressor`.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from boostcore import BlendingClassifier, DecisionTreeClassifier
    >>> blend = BlendingClassifier([("svm", SVC()), ("tree", DecisionTreeClassifier())])
    >>> blend.fit([[x] for x in range(20)], ["low"] * 10 + ["high"] * 10).predict([[2], [17]]).tolist()
    ['low', 'high']
    """

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        positions = self._blend(X).argmax(axis=1)
        return self.classes_[positions]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probabilities, with a column for each of `classes_`."""
        return self._blend(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of what `predict_proba` gives."""
        return log_probabilities(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the fraction of the rows whose class is predicted."""
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        return accuracy(y, self.predict(X), self.classes_, sample_weight)


def _second_level(held_out: BlendRows, final: Any, labels: np.ndarray | None, seed: int) -> dict[str, Any]:
    if final is None:
        return {"weights_": blending.linear_weights(held_out, labels)}
    return {"final_estimator_": blending.fit_final(blending.seeded_clone(final, seed), held_out, labels)}


def _named(estimators: Any) -> list[tuple[str, Any]]:
    """Name the members as `make_pipeline` would. This never raises, since `get_params` must work on any value."""
    if not isinstance(estimators, list | tuple):
        return []
    totals, seen, named = Counter(type(each).__name__.lower() for each in estimators), Counter[str](), []
    for each in estimators:
        if isinstance(each, list | tuple) and len(each) == 2 and isinstance(each[0], str):
            named.append((each[0], each[1]))
        else:
            name = type(each).__name__.lower()
            seen[name] += 1
            named.append((name if totals[name] == 1 else f"{name}-{seen[name]}", each))
    return named


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "__sklearn_tags__") and not isinstance(value, type)


def _require_fitted(member: Any, name: str) -> None:
    try:
        check_is_fitted(member)
    except NotFittedError as error:
        raise NotFittedError(f'cv is "prefit", but the member {name!r} is not fitted. Fit it, or change cv.') from error


def _require_new_rows(named: dict[str, Any], rows: BlendRows) -> None:
    """Only our own models can tell which rows they were trained on."""
    for name, member in named.items():
        model = getattr(member, "model_", None)
        if isinstance(model, Model) and was_trained_on(parts_of(model), read_table(rows.X), rows.y, None, n_threads=1):
            raise ValueError(
                f'cv is "prefit", but the member {name!r} was trained on many of these rows, so the blend would reward '
                "memorising them. Fit the blend on rows that are new to its members."
            )


def _table_or_none(X: Any) -> Table | None:
    """What is not a table, such as a list of documents, is for the members to judge."""
    try:
        return read_table(X)
    except ValueError:
        if isinstance(X, Mapping) or not hasattr(X, "__len__"):
            raise
        return None
