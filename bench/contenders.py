"""Each library, set up to do the same work. Gradient boosting runs at the pinned settings."""

import functools
import importlib
import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from bench.workloads import Workload, categorical_columns

ROUNDS, LEARNING_RATE, MIN_ROWS, BINS = 100, 0.1, 20, 255
PINNED: dict[str, Any] = {
    "derived_features": False,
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
# The same for two classes, as XGBoost's own `train` takes them.
XGBOOST_PINNED: dict[str, Any] = {
    "objective": "binary:logistic",
    "learning_rate": LEARNING_RATE,
    "tree_method": "hist",
    "grow_policy": "lossguide",
    "max_leaves": 31,
    "max_depth": 0,
    "reg_lambda": 0,
    "max_bin": BINS,
}


@dataclass(frozen=True)
class Setting:
    n_threads: int = 2
    n_leaves: int = 31
    n_rounds: int = ROUNDS

    @property
    def depth(self) -> int:
        """The least depth that holds as many leaves."""
        return (self.n_leaves - 1).bit_length()


@dataclass(frozen=True)
class Contender:
    """An unfitted estimator, and the changes, not timed, to a table that it takes and to the model that it fits."""

    estimator: Any
    prepare: Callable[[Any], Any] = lambda X: X
    convert: Callable[[Any], Any] = lambda fitted: fitted


Builder = Callable[[Workload, Setting], Contender]
Field = dict[str, Builder]


def boostcore(work: Workload, setting: Setting, split_subsample: Any = 1.0) -> Contender:
    from boostcore import GradientBoostingClassifier, GradientBoostingRegressor

    kind = GradientBoostingClassifier if work.classify else GradientBoostingRegressor
    changed = {"n_estimators": setting.n_rounds, "max_leaf_nodes": setting.n_leaves, "split_subsample": split_subsample}
    return Contender(kind(**PINNED | changed, n_jobs=setting.n_threads))


def boostcore_under(instruction_set: str, work: Workload, setting: Setting) -> Contender:
    """The loops are chosen at import, so this needs a process that has not imported boostcore yet."""
    os.environ["BOOSTCORE_ISA"] = instruction_set
    from boostcore.runtime.dispatch import INSTRUCTION_SET

    if instruction_set != INSTRUCTION_SET:
        raise RuntimeError(f"boostcore was already imported under {INSTRUCTION_SET}.")
    return boostcore(work, setting)


def lightgbm(work: Workload, setting: Setting, **mode: Any) -> Contender:
    """The pinned settings are LightGBM's defaults."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMClassifier if work.classify else LGBMRegressor
    return Contender(
        kind(n_estimators=setting.n_rounds, num_leaves=setting.n_leaves, n_jobs=setting.n_threads, verbose=-1, **mode)
    )


def default_boostcore(work: Workload, setting: Setting) -> Contender:
    from boostcore import GradientBoostingClassifier, GradientBoostingRegressor

    kind = GradientBoostingClassifier if work.classify else GradientBoostingRegressor
    return Contender(kind(n_jobs=setting.n_threads))


def default_xgboost(work: Workload, setting: Setting, **params: Any) -> Contender:
    from xgboost import XGBClassifier, XGBRegressor

    kind = XGBClassifier if work.classify else XGBRegressor
    return Contender(kind(enable_categorical=True, n_jobs=setting.n_threads, **params))


def xgboost(work: Workload, setting: Setting) -> Contender:
    return default_xgboost(
        work,
        setting,
        n_estimators=setting.n_rounds,
        learning_rate=LEARNING_RATE,
        tree_method="hist",
        grow_policy="lossguide",
        max_leaves=setting.n_leaves,
        max_depth=0,
        # XGBoost limits a leaf's hessian, not its rows. A row's is 1 under squared error.
        min_child_weight=1 if work.classify else MIN_ROWS,
        reg_lambda=0,
        max_bin=BINS,
    )


def default_catboost(work: Workload, setting: Setting, **params: Any) -> Contender:
    from catboost import CatBoostClassifier, CatBoostRegressor

    categorical = categorical_columns(work.X_train)
    estimator = (CatBoostClassifier if work.classify else CatBoostRegressor)(
        cat_features=categorical, thread_count=setting.n_threads, allow_writing_files=False, verbose=False, **params
    )
    # It refuses missing categories, so it gets their codes.
    return Contender(estimator, lambda X: _with_codes(X, categorical))


def catboost(work: Workload, setting: Setting) -> Contender:
    """In its own symmetric trees, which are its fastest."""
    return default_catboost(
        work,
        setting,
        iterations=setting.n_rounds,
        learning_rate=LEARNING_RATE,
        depth=setting.depth,
        border_count=BINS - 1,
        boosting_type="Plain",
        bootstrap_type="No",
    )


def default_scikit_learn(work: Workload, setting: Setting, **params: Any) -> Contender:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    threadpool_limits(setting.n_threads)
    kind = HistGradientBoostingClassifier if work.classify else HistGradientBoostingRegressor
    # It refuses more categories than bins, so it gets those columns' codes as numbers.
    too_many = [name for name in categorical_columns(work.X_train) if len(work.X_train[name].cat.categories) > BINS]
    return Contender(kind(random_state=0, **params), lambda X: _dense(_with_codes(X, too_many)))


def scikit_learn(work: Workload, setting: Setting) -> Contender:
    return default_scikit_learn(
        work, setting, max_iter=setting.n_rounds, max_leaf_nodes=setting.n_leaves, early_stopping=False
    )


def bonsai(work: Workload, setting: Setting) -> Contender:
    """Growing leaf by leaf, as its own table of LightGBM's settings has it. It takes categories only as numbers."""
    from bonsai import BonsaiClassifier, BonsaiRegressor

    estimator = (BonsaiClassifier if work.classify else BonsaiRegressor)(
        n_iters=setting.n_rounds,
        learning_rate=LEARNING_RATE,
        grower="leafwise",
        max_leaves=setting.n_leaves,
        max_depth=255,  # its way to say that there is no limit
        max_bin=BINS,
        n_threads=setting.n_threads,
        params={"tree.min_data_in_leaf": MIN_ROWS, "tree.min_child_hess": 1e-3, "tree.lambda_l2": 0.0},
    )
    return Contender(estimator, _as_array)


def onedal(work: Workload, setting: Setting) -> Contender:
    """It limits a tree's depth, not its leaves."""
    import daal4py
    from daal4py.sklearn.ensemble import GBTDAALClassifier, GBTDAALRegressor

    daal4py.daalinit(setting.n_threads)
    estimator = (GBTDAALClassifier if work.classify else GBTDAALRegressor)(
        split_method="inexact",
        max_iterations=setting.n_rounds,
        shrinkage=LEARNING_RATE,
        max_tree_depth=setting.depth,
        min_observations_in_leaf_node=MIN_ROWS,
        reg_lambda=0,
        max_bins=BINS,
        random_state=0,
        n_jobs=setting.n_threads,
    )
    # It refuses missing values, so they go below all others, where a split can set them apart.
    return Contender(estimator, lambda X: np.nan_to_num(_as_array(X), nan=-1e30))


def onedal_predictor(work: Workload, setting: Setting) -> Contender:
    """LightGBM fits, and oneDAL predicts from the converted model."""
    import daal4py

    if categorical_columns(work.X_train):
        raise ValueError("oneDAL cannot convert splits on categories.")
    daal4py.daalinit(setting.n_threads)
    return Contender(
        lightgbm(work, setting).estimator, _as_array, lambda fitted: daal4py.mb.convert_model(fitted.booster_)
    )


def _dense(X: Any) -> Any:
    """For the libraries that refuse sparse input. A large table then meets the cap on memory."""
    return X.toarray() if scipy.sparse.issparse(X) else X


def _as_array(X: Any) -> np.ndarray:
    return np.ascontiguousarray(_dense(_with_codes(X, categorical_columns(X))), np.float32)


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
        "lightgbm-goss": functools.partial(lightgbm, data_sample_strategy="goss"),
        "lightgbm-subsample": functools.partial(lightgbm, subsample=0.15, subsample_freq=1),
        "xgboost": xgboost,
        "catboost": catboost,
        "scikit-learn": scikit_learn,
        "bonsai": bonsai,
        "onedal": onedal,
        "onedal-predictor": onedal_predictor,
    },
    "defaults": {
        "boostcore": default_boostcore,
        "lightgbm": lightgbm,
        "xgboost": default_xgboost,
        "catboost": default_catboost,
        "scikit-learn": default_scikit_learn,
    },
    "adaboost": both("AdaBoost", "sklearn.ensemble", n_estimators=50),
    "tree": both("DecisionTree", "sklearn.tree"),
    "forest": both("RandomForest", "sklearn.ensemble", n_estimators=30),
}

# A contender that only predicts, and the one whose model it takes to save fitting the same again.
BORROWS_FROM = {"onedal-predictor": "lightgbm"}

# The contenders that some platforms lack: the module that each imports, and where that comes from.
_ONEDAL = "daal4py", "scikit-learn-intelex, which installs only on x86-64 Linux and Windows"
_OPTIONAL = {
    "bonsai": ("bonsai", "bonsai-gbt, which has wheels only for Linux and for macOS on Arm"),
    "onedal": _ONEDAL,
    "onedal-predictor": _ONEDAL,
}


def installed(field: Field) -> Field:
    """Leave out the contenders that are missing, and say so."""
    missing = [name for name in field if name in _OPTIONAL and not importlib.util.find_spec(_OPTIONAL[name][0])]
    for name in missing:
        print(f"{name} is left out: it needs {_OPTIONAL[name][1]}.")
    return {name: build for name, build in field.items() if name not in missing}
