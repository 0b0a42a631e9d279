"""Each library, set up to do the same work. Gradient boosting runs at the pinned settings."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench.workloads import Workload

ROUNDS, LEARNING_RATE, MIN_ROWS, BINS = 100, 0.1, 20, 255
PINNED: dict[str, Any] = {
    "n_estimators": ROUNDS,
    "learning_rate": LEARNING_RATE,
    "max_leaf_nodes": 31,
    "min_samples_leaf": MIN_ROWS,
    "l2_regularization": 0,
    "max_features": 1.0,
    "subsample": 1.0,
    "max_bins": BINS,
    "split_subsample": 1.0,
}


@dataclass(frozen=True)
class Setting:
    n_threads: int
    n_leaves: int


@dataclass(frozen=True)
class Contender:
    """An unfitted estimator, and the change, not timed, that a table needs before it can take it."""

    estimator: Any
    prepare: Callable[[Any], Any] = lambda X: X


Field = dict[str, Callable[[Workload, Setting], Contender]]


def categorical_columns(X: Any) -> list[str]:
    return list(X.select_dtypes("category")) if hasattr(X, "columns") else []


def boostcore(work: Workload, setting: Setting, split_subsample: Any = 1.0) -> Contender:
    from boostcore import GradientBoostingClassifier, GradientBoostingRegressor

    kind = GradientBoostingClassifier if work.classify else GradientBoostingRegressor
    changed = {"max_leaf_nodes": setting.n_leaves, "split_subsample": split_subsample, "n_jobs": setting.n_threads}
    return Contender(kind(**PINNED | changed))


def lightgbm(work: Workload, setting: Setting, **mode: Any) -> Contender:
    """The pinned settings are LightGBM's defaults."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMClassifier if work.classify else LGBMRegressor
    return Contender(
        kind(n_estimators=ROUNDS, num_leaves=setting.n_leaves, n_jobs=setting.n_threads, verbose=-1, **mode)
    )


def xgboost(work: Workload, setting: Setting) -> Contender:
    from xgboost import XGBClassifier, XGBRegressor

    estimator = (XGBClassifier if work.classify else XGBRegressor)(
        n_estimators=ROUNDS,
        learning_rate=LEARNING_RATE,
        tree_method="hist",
        grow_policy="lossguide",
        max_leaves=setting.n_leaves,
        max_depth=0,
        # XGBoost limits a leaf's hessian, not its rows. A row's is 1 under squared error.
        min_child_weight=1 if work.classify else MIN_ROWS,
        reg_lambda=0,
        max_bin=BINS,
        enable_categorical=True,
        n_jobs=setting.n_threads,
    )
    return Contender(estimator)


def catboost(work: Workload, setting: Setting) -> Contender:
    """In its own symmetric trees, which are its fastest, of the depth that holds as many leaves."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    categorical = categorical_columns(work.X_train)
    estimator = (CatBoostClassifier if work.classify else CatBoostRegressor)(
        iterations=ROUNDS,
        learning_rate=LEARNING_RATE,
        depth=(setting.n_leaves - 1).bit_length(),
        border_count=BINS - 1,
        boosting_type="Plain",
        bootstrap_type="No",
        cat_features=categorical,
        thread_count=setting.n_threads,
        allow_writing_files=False,
        verbose=False,
    )
    # It refuses missing categories, so it gets their codes.
    return Contender(estimator, lambda X: _with_codes(X, categorical))


def scikit_learn(work: Workload, setting: Setting) -> Contender:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    threadpool_limits(setting.n_threads)
    kind = HistGradientBoostingClassifier if work.classify else HistGradientBoostingRegressor
    estimator = kind(max_iter=ROUNDS, max_leaf_nodes=setting.n_leaves, early_stopping=False, random_state=0)
    # It refuses more categories than bins, so it gets those columns' codes as numbers.
    too_many = [name for name in categorical_columns(work.X_train) if len(work.X_train[name].cat.categories) > BINS]
    return Contender(estimator, lambda X: _with_codes(X, too_many))


def _with_codes(X: Any, names: list[str]) -> Any:
    return X.assign(**{name: X[name].cat.codes for name in names}) if names else X


def at_defaults(module: str, family: str, work: Workload, setting: Setting, **params: Any) -> Contender:
    """An estimator that boostcore and scikit-learn both have, with the threads that it can use."""
    estimator = getattr(importlib.import_module(module), family + ("Classifier" if work.classify else "Regressor"))
    threads = {"n_jobs": setting.n_threads} if "n_jobs" in estimator().get_params() else {}
    as_codes = categorical_columns(work.X_train) if module != "boostcore" else []
    return Contender(estimator(random_state=0, **threads, **params), lambda X: _with_codes(X, as_codes))


def both(family: str, their_module: str, **params: Any) -> Field:
    return {
        "boostcore": functools.partial(at_defaults, "boostcore", family, **params),
        "scikit-learn": functools.partial(at_defaults, their_module, family, **params),
    }


RACES: dict[str, Field] = {
    "boosting": {
        "boostcore": boostcore,
        "boostcore-auto": functools.partial(boostcore, split_subsample="auto"),
        "lightgbm": lightgbm,
        "lightgbm-row-wise": functools.partial(lightgbm, force_row_wise=True),
        "lightgbm-quantized": functools.partial(lightgbm, force_row_wise=True, use_quantized_grad=True),
        "xgboost": xgboost,
        "catboost": catboost,
        "scikit-learn": scikit_learn,
    },
    "adaboost": both("AdaBoost", "sklearn.ensemble", n_estimators=50),
    "tree": both("DecisionTree", "sklearn.tree"),
    "forest": both("RandomForest", "sklearn.ensemble", n_estimators=30),
}
