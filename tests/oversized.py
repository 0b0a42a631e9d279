"""An input just past each limit, or far past it, which costs next to nothing to make. bench/limits.py times them."""

import json

import numpy as np
import scipy.sparse

import boostcore
from boostcore import Dataset
from boostcore.interop import from_lightgbm, from_xgboost
from boostcore.storage.archive import write_archive
from tests.compatibility.examples import HERE
from tests.fuzzing.mutations import close_archive, open_archive

X, Y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2


def zeros(*shape):
    return np.broadcast_to(0.0, shape)


def empty_sparse(*shape):
    return scipy.sparse.coo_array(shape)


def fit(name, X=X, y=Y, **params):
    return lambda path: getattr(boostcore, name)(**params).fit(X, y)


def classify(name, n_classes, n_rows):
    return fit(name, zeros(n_rows, 1), np.arange(n_rows) % n_classes)


def predict(X):
    return lambda path: boostcore.load(HERE / "0.1.0/tree.model").predict(X)


def identifiers_in_a_batch(path):
    ids = np.arange(2**21 + 1)
    Dataset.from_batches(lambda: [({"id": ids}, zeros(len(ids)))], categorical_features=["id"])


def hollow_file(read, n_bytes):
    def attempt(path):
        with open(path, "wb") as file:
            file.truncate(n_bytes)
        read(path)

    return attempt


def save_too_much(path):
    with open(path, "w+b") as file:
        write_archive(file, {}, {"value": zeros(2**40 + 1)})


def model_file(change):
    def attempt(path):
        header, arrays = open_archive((HERE / "0.1.0/forest.model").read_bytes())
        change(header)
        path.write_bytes(close_archive(header, arrays))
        boostcore.load(path)

    return attempt


def xgboost_file(**sizes):
    def attempt(path):
        learner = {
            "attributes": {},
            "gradient_booster": {"name": "gbtree", "model": {}},
            "learner_model_param": {"num_feature": 1, "num_class": 3} | sizes,
            "objective": {"name": "multi:softprob"},
        }
        path.write_text(json.dumps({"learner": learner}))
        from_xgboost(path)

    return attempt


def chain_of_splits(n_splits, labels=None, **changes):
    """LightGBM's text for one tree on one feature, whose split i has the threshold i and a leaf on its left."""
    fields = {
        "num_leaves": [n_splits + 1],
        "split_feature": [0] * n_splits,
        "threshold": range(n_splits),
        "decision_type": [0] * n_splits,
        "left_child": range(-1, -n_splits - 1, -1),
        "right_child": [*range(1, n_splits), -n_splits - 1],
        "leaf_value": [0] * (n_splits + 1),
    } | changes
    return (
        "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nmax_feature_idx=0\nfeature_names=a\n"
        f"feature_infos={'0:1' if labels else '[0:1]'}\nTree=0\n"
        + "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in fields.items())
        + f"end of trees\npandas_categorical:{json.dumps(labels)}\n"
    )


def lightgbm_file(n_categories, n_splits):
    def attempt(path):
        ones = [1] * n_splits
        sets = {"num_cat": [n_splits], "cat_boundaries": range(n_splits + 1), "cat_threshold": ones}
        path.write_text(chain_of_splits(n_splits, [list(range(n_categories))], decision_type=ones, **sets))
        from_lightgbm(path)

    return attempt


FAMILIES = ["GradientBoosting", "DecisionTree", "RandomForest", "AdaBoost", "GradientDescent", "Componentwise"]
ROWS, COLUMNS, CELLS = "rows, .* 68,719,476,736", "columns, .* 67,108,864", "cells .* 1,099,511,627,776"
COUNT, FILE, IMPORTED = " must be .* to 2147483647", "bytes, .* 8,796,093,022,208", "bytes, .* 17,179,869,184"

# Each has a function of a path that it may write to, and a pattern for the ValueError's message.
OVERSIZED = {
    "rows, Dataset": (lambda path: Dataset(zeros(2**36 + 1, 1), zeros(2**36 + 1)), ROWS),
    "rows, mapping": (lambda path: Dataset({"a": zeros(2**40)}, zeros(2**40)), ROWS),
    "rows, batches": (lambda path: Dataset.from_batches(lambda: [(zeros(2**40, 1), zeros(2**40))]), ROWS),
    "rows, predict": (predict(zeros(2**40, 4)), ROWS),
    "rows, sparse": (lambda path: Dataset(empty_sparse(2**31, 1), zeros(2**31)), "rows, .* 2,147,483,647"),
    **{
        f"listed rows, {name}": (fit(f"{name}Regressor", zeros(2**31, 1), zeros(2**31)), "rows, .* 2,147,483,647")
        for name in FAMILIES[1:4]
    },
    "columns, Dataset": (lambda path: Dataset(zeros(2, 2**26 + 1), [0, 1]), COLUMNS),
    "columns, predict": (predict(empty_sparse(2, 2**40)), COLUMNS),
    **{f"rows, {name}": (fit(f"{name}Regressor", zeros(2**40, 1), zeros(2**40)), ROWS) for name in FAMILIES},
    **{f"columns, {name}": (fit(f"{name}Regressor", empty_sparse(20, 2**40)), COLUMNS) for name in FAMILIES},
    **{f"cells, {name}": (fit(f"{name}Regressor", zeros(2**30, 1025), zeros(2**30)), CELLS) for name in FAMILIES},
    **{
        f"classes, {name}": (
            classify(f"{name}Classifier", 2**16 + 1, 2**16 + 1),
            "65,537 classes, .* 65,536.*regressor",
        )
        for name in FAMILIES
    },
    "classes × rows": (classify("GradientBoostingClassifier", 30_000, 150_000), "30,000 classes in 150,000 rows"),
    "categories": (fit("GradientBoostingRegressor", max_categories=2**16), "max_categories .* to 65535"),
    "categories, file": (
        model_file(lambda header: header["schema"]["features"][1][2].extend(map(str, range(2**16 - 3)))),
        "65,536 categories .* 65,535",
    ),
    "categories, batches": (identifiers_in_a_batch, "more than 2,097,152 different values"),
    "bins": (fit("GradientBoostingRegressor", max_bins=256), "max_bins .* to 255"),
    **{
        f"{parameter}, {name}": (fit(f"{name}Regressor", **{parameter: 10**12}), parameter + COUNT)
        for parameter, names in {
            "n_estimators": ["GradientBoosting", "AdaBoost", "Componentwise"],
            "max_leaf_nodes": FAMILIES[:4],
            "max_depth": FAMILIES[:4],
            "max_iter": ["GradientDescent"],
            "max_samples": ["RandomForest"],
        }.items()
        for name in names
    },
    "n_estimators, RandomForest": (fit("RandomForestRegressor", n_estimators=2**20 + 1), "n_estimators .* to 1048576"),
    "max_depth, symmetric": (fit("GradientBoostingRegressor", growth="symmetric", max_depth=11), "at most 10 levels"),
    "n_knots": (fit("ComponentwiseRegressor", base_learner="spline", n_knots=1001), "n_knots .* to 1000"),
    "degree": (fit("ComponentwiseRegressor", base_learner="spline", degree=11), "degree .* to 10"),
    "file, model": (hollow_file(boostcore.load, 2**43 + 1), FILE),
    "file, Dataset": (hollow_file(Dataset.load, 2**43 + 1), FILE),
    "file, saving": (save_too_much, FILE),
    "file, labels": (
        model_file(lambda header: header.update(classes={"type": "U", "labels": ["x" * 10**5, *["y"] * 10**5]})),
        "characters .* 67,108,864",
    ),
    "import, LightGBM": (hollow_file(from_lightgbm, 2**34 + 1), IMPORTED),
    "import, XGBoost": (hollow_file(from_xgboost, 2**34 + 1), IMPORTED),
    "import, features": (xgboost_file(num_feature=2**22 + 1), "features without names, .* 4,194,304"),
    "import, outputs": (xgboost_file(num_class=2**16 + 1), "outputs, .* 65,536"),
    "import, categories": (lightgbm_file(2**16, 1), "categories .* 65,535"),
    "import, sets": (lightgbm_file(2**16 - 1, 2**14 + 1), "sets of categories, .* 134,217,728"),
}
