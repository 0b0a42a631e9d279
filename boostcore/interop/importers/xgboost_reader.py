"""Imports XGBoost's models, from the document that it saves as JSON or as UBJSON."""

import itertools
import json
from typing import Any

import numpy as np

from boostcore.checks.validators import require
from boostcore.interop.importers.float32 import last_below, to_float32
from boostcore.interop.importers.foreign import ForeignModel, ForeignTree, assemble, dialect_schema, importing, is_path
from boostcore.interop.importers.ubjson import read_ubjson
from boostcore.interop.importers.xgboost_check import check_import
from boostcore.interop.importers.xgboost_dialect import read_dialect
from boostcore.interop.importers.xgboost_document import Document, Release, read_document, read_numbers, release_of
from boostcore.limits import MAX_CLASSES, MAX_COLUMNS, require_at_most
from boostcore.losses.links import Link
from boostcore.model.model import Model
from boostcore.model.trees import LEAF
from boostcore.numerics.elementary import portable_log
from boostcore.schema import Library

_LINKS = {
    **dict.fromkeys(["reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror"], Link.IDENTITY),
    **dict.fromkeys(["reg:absoluteerror", "reg:quantileerror", "reg:expectileerror", "binary:logitraw"], Link.IDENTITY),
    **dict.fromkeys(["rank:pairwise", "rank:ndcg", "rank:map"], Link.IDENTITY),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"], Link.LOG),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], Link.LOGISTIC),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], Link.SOFTMAX),
    "binary:hinge": Link.MARGINS,
}
# XGBoost keeps a starting probability this far from 0 and 1.
_MIN_PROBABILITY = np.float32(1e-6)
# From this release on, several quantiles are sorted so that they never cross.
_SORTS_QUANTILES = (3, 4)


def from_xgboost(source: Any) -> Model:
    """Return an XGBoost model as a `Model` that predicts the same, but for XGBoost's float32 sums.

    After early stopping the model has the rounds that the source predicts with: up to the best for an estimator or a
    file that one saved, and all of them for a `Booster` or its file. An object is checked against its own
    predictions.

    Parameters
    ----------
    source : path, xgboost.Booster, or fitted XGBoost estimator
        A path names a JSON or UBJSON file from `save_model`, and XGBoost need not be installed to read it.

    Raises
    ------
    ValueError
        If the file is cut, inconsistent or from a newer XGBoost than was tested; if the model is linear or has a
        response that boostcore lacks; or if an object predicts otherwise than its import.

    Examples
    --------
    >>> import numpy, xgboost
    >>> from boostcore.interop import from_xgboost
    >>> X = numpy.arange(100.0)[:, None]
    >>> source = xgboost.XGBRegressor().fit(X, [1] * 50 + [5] * 50)
    >>> from_xgboost(source).predict([[3], [97]]).round(2).tolist()
    [1.0, 5.0]
    """
    if is_path(source):
        with importing(source, Library.XGBOOST):
            document = read_document(source)
            return _read_model(document, json.loads(document["learner"]["attributes"].get("scikit_learn", "null")))
    booster = source.get_booster() if hasattr(source, "get_booster") else source
    if not hasattr(booster, "save_raw"):
        raise TypeError(f"source must be a path, an xgboost.Booster or an XGBoost estimator, not {type(source)}.")
    with importing(source, Library.XGBOOST):
        estimator = None if booster is source else {"missing": source.missing}
        document = read_ubjson(bytes(booster.save_raw("ubj")))
        model = _read_model(document, estimator)
        check_import(model, source, booster, release_of(document))
        return model


def _read_model(document: Document, estimator: Document | None) -> Model:
    """`estimator` has the settings of the scikit-learn estimator around the booster, if there is one."""
    learner, release = document["learner"], release_of(document)
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        raise ValueError(f"its booster is {booster['name']!r}, and only trees can be imported")
    objective, model = learner["objective"]["name"], booster.get("gbtree", booster)["model"]
    n_features, n_outputs = int(sizes["num_feature"]), max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    require_at_most(n_features, MAX_COLUMNS, "features")
    require_at_most(n_outputs, MAX_CLASSES, "outputs")
    link = _read_link(objective, n_outputs, release)
    start = _read_start(sizes["base_score"], n_outputs, link)

    n_trees = len(model["trees"])
    require(n_trees == int(model["gbtree_model_param"]["num_trees"]), "the number of trees")
    # Dropout gives each tree a factor. XGBoost 3.4 moved them from the booster into its model.
    holder = model if "weight_drop" in model else booster
    factors = read_numbers(holder, "weight_drop", n_trees, float) if "weight_drop" in holder else np.ones(n_trees)
    trees = [_read_tree(tree, factor, n_features) for tree, factor in zip(model["trees"], factors, strict=True)]
    n_groups = 1 if trees and trees[0].value.shape[1] > 1 else n_outputs
    n_parallel = int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    rounds = _in_rounds(read_numbers(model, "tree_info", n_trees, int), n_groups)
    params = {"imported_from": "xgboost", "objective": objective}
    if "best_iteration" in learner["attributes"]:
        params["best_n_rounds"] = (int(learner["attributes"]["best_iteration"]) + 1) * n_parallel
        if estimator is not None:
            require(0 < params["best_n_rounds"] <= len(rounds), "its best_iteration")
            rounds = rounds[: params["best_n_rounds"]]
    trees = [trees[number] for number in rounds.ravel()]

    names = learner.get("feature_names") or [f"x{position}" for position in range(n_features)]
    require(type(names) is list and len(names) == n_features, "the number of features")
    dialect = read_dialect(model, release, n_features, (estimator or {}).get("missing"), start)
    schema = dialect_schema(names, bool(learner.get("feature_names")), trees, dialect)
    has_classes = link.classifies and objective != "reg:logistic"
    classes = _read_classes(estimator or {}, n_outputs) if has_classes else None
    return assemble(ForeignModel(trees, start, link, classes, params), schema)


def _read_link(objective: str, n_outputs: int, release: Release) -> Link:
    if objective not in _LINKS:
        raise ValueError(f"boostcore has no link like that of the objective {objective!r}")
    link = _LINKS[objective]
    if n_outputs == 1:
        return link
    if link.classifies and not link.couples_outputs:
        raise ValueError(f"it is multi-label, with {n_outputs} outputs under {objective}")
    if objective == "reg:expectileerror":
        raise ValueError("boostcore has no link like that of several expectiles. Train a model for each")
    return Link.SORTED if objective == "reg:quantileerror" and release >= _SORTS_QUANTILES else link


def _read_start(base_score: str, n_outputs: int, link: Link) -> np.ndarray:
    """The base score is one number, or a list with one for each output. But for many classes, it is a response."""
    scores = to_float32(np.array([float(word) for word in base_score.strip("[]").split(",")]))
    require(len(scores) in (1, n_outputs) and np.isfinite(scores).all(), "its base_score")
    if link.gives_probabilities and not link.couples_outputs:
        require(((scores >= 0) & (scores <= 1)).all(), "its base_score")
        # Near 1 the float32 rounding of these odds is far from negligible.
        scores = -portable_log(1 / scores.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY) - 1)
    if link.is_multiplicative:
        require((scores >= 0).all(), "its base_score")
        scores = portable_log(scores)
    return np.resize(scores, n_outputs)


def _read_classes(estimator: Document, n_outputs: int) -> np.ndarray:
    """Only the estimators of XGBoost 1 had labels of their own, and saved them."""
    labels = estimator.get("classes_") or list(range(max(n_outputs, 2)))
    require(type(labels) is list and set(map(type, labels)) in ({int}, {float}, {bool}, {str}), "its classes")
    return np.array(labels, object if type(labels[0]) is str else type(labels[0]))


def _in_rounds(outputs: np.ndarray, n_groups: int) -> np.ndarray:
    """Return the trees' numbers with a row for each round. XGBoost keeps an output's parallel trees together."""
    order = np.argsort(outputs, kind="stable")
    require(n_groups > 0 and len(outputs) % n_groups == 0, "the number of trees")
    require((np.arange(n_groups) == outputs[order].reshape(n_groups, -1).T).all(), "its tree_info")
    return order.reshape(n_groups, -1).T


def _read_tree(tree: Document, factor: float, n_features: int) -> ForeignTree:
    sizes = tree["tree_param"]
    n_nodes, width = int(sizes["num_nodes"]), max(int(sizes["size_leaf_vector"]), 1)
    require(n_nodes > 0 and int(sizes["num_feature"]) == n_features, "a tree's size")
    left, right, feature, default_left = (
        read_numbers(tree, key, n_nodes, int)
        for key in ("left_children", "right_children", "split_indices", "default_left")
    )
    conditions, is_leaf = read_numbers(tree, "split_conditions", n_nodes, float), left == LEAF
    value = read_numbers(tree, "base_weights", n_nodes * width, float).reshape(n_nodes, width)
    if width == 1:
        value[is_leaf, 0] = conditions[is_leaf]
    elif "leaf_weights" in tree:
        require((right[is_leaf] >= 0).all(), "a leaf's number")
        value[is_leaf] = read_numbers(tree, "leaf_weights", None, float).reshape(-1, width)[right[is_leaf]]

    sets = _read_sets(tree, is_leaf)
    by_set = np.zeros(n_nodes, bool)
    by_set[list(sets)] = True
    # XGBoost sends a set's categories right. Nothing is below −inf, which we can only say as "all are at most +inf".
    swapped = ~is_leaf & (by_set | (conditions == -np.inf))
    threshold = np.where(conditions == -np.inf, np.inf, last_below(to_float32(conditions)))
    require((right[swapped] != LEAF).all(), "a node's children")
    gain, cover = (
        read_numbers(tree, key, n_nodes, float) if width == 1 or key in tree else np.zeros(n_nodes)
        for key in ("loss_changes", "sum_hessian")
    )
    return ForeignTree(
        left=np.where(swapped, right, left),
        right=np.where(swapped, left, right),
        feature=feature,
        threshold=np.where(by_set, 0, threshold),
        missing_left=(default_left != 0) != swapped,
        value=factor * value,
        gain=gain,
        n_rows=np.zeros(n_nodes),
        weight=cover,
        sets=sets,
    )


def _read_sets(tree: Document, is_leaf: np.ndarray) -> dict[int, np.ndarray]:
    if "split_type" not in tree:
        return {}
    kinds = read_numbers(tree, "split_type", len(is_leaf), int)
    nodes, numbers = read_numbers(tree, "categories_nodes", None, int), read_numbers(tree, "categories", None, int)
    require(((kinds == 0) | (kinds == 1)).all() and np.array_equal(nodes, np.flatnonzero(kinds)), "a split_type")
    starts, sizes = (read_numbers(tree, key, len(nodes), int) for key in ("categories_segments", "categories_sizes"))
    bounds = np.append(starts, len(numbers))
    require((bounds >= 0).all() and (sizes >= 0).all() and (np.diff(bounds) == sizes).all(), "a set of categories")
    return {
        node: numbers[start:stop]
        for node, (start, stop) in zip(nodes.tolist(), itertools.pairwise(bounds), strict=True)
        if not is_leaf[node]
    }
