"""The parameters of gradient boosting, and those that other ensembles share. The estimators inherit them."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.checks import validators as accept
from boostcore.checks.parameters import AUTO, checked_where_used, parameter
from boostcore.collective.communicator import LOCAL, Communicator
from boostcore.data.binning.bin_mapper import check_max_bins, check_max_categories
from boostcore.data.binning.binner import MAX_BINS
from boostcore.limits import MAX_CATEGORIES
from boostcore.losses.loss import Loss
from boostcore.losses.registry import (
    ALL_LOSSES,
    CLASSIFICATION_LOSSES,
    REGRESSION_LOSSES,
    automatic_huber_delta,
    make_loss,
)
from boostcore.training.folds import check_cv


def _check_init(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return [accept.finite_number()(name, each) for each in np.array(value, object).flat]
    return accept.finite_number(also=(None,))(name, value)


def init_parameter() -> Any:
    return parameter(None, _check_init, "The raw score to start from, or one an output, in place of the best constant.")


def starting_scores(
    init: Any, loss: Loss, targets: np.ndarray, weights: Any, offsets: Any, comm: Communicator = LOCAL
) -> np.ndarray:
    if init is None:
        return loss.best_constant(targets, weights, offsets, comm)
    if np.size(init) not in (1, loss.n_outputs):
        raise ValueError(f"init has {np.size(init)} scores, but the model has {loss.n_outputs}.")
    return np.full(loss.n_outputs, init)


def _check_quantile(name: str, value: Any) -> Any:
    check_level = accept.fraction(whole_allowed=False)
    if not isinstance(value, list | tuple | np.ndarray):
        return check_level(name, value)
    levels = [check_level(name, level) for level in np.array(value, object).flat]
    if not levels or levels != sorted(set(levels)):
        raise ValueError(f"{name} must list levels in rising order, not {value!r}.")
    return levels


def check_metrics(name: str, value: Any) -> Any:
    metrics = list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
    if not all(isinstance(metric, str) or callable(metric) for metric in metrics):
        raise ValueError(f"{name} must be a list of names or functions, not {value!r}.")
    return metrics


def _check_path(name: str, value: Any) -> Any:
    if not isinstance(value, str | os.PathLike | None):
        raise ValueError(f"{name} must be a path or None, not {value!r}.")
    return value


def tree_loss_parameter(*names: str) -> Any:
    """A loss by name, the first by default, or as a function."""

    def check(name: str, value: Any) -> Any:
        return value if callable(value) else accept.one_of(*names)(name, value)

    return parameter(names[0], check, f"{', '.join(names)}, or a function (y, raw) -> (gradient, hessian).")


def count_features(max_features: Any, n_features: int, n_searched: int) -> int:
    """Return how many features a checked `max_features` stands for, where only `n_searched` are drawn from."""
    if isinstance(max_features, int):
        if max_features > n_features:
            raise ValueError(f"max_features is {max_features}, but X has only {n_features} features.")
        return max_features
    named = {None: n_searched, "sqrt": math.sqrt(n_searched), "log2": math.log2(n_searched)}
    return max(int(named[max_features] if max_features in named else max_features * n_searched), 1)


def _check_class_weight(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {label: accept.positive_number()(f"{name}[{label!r}]", weight) for label, weight in value.items()}
    if value is None or (isinstance(value, str) and value == "balanced"):
        return value
    raise ValueError(f"{name} must be None, 'balanced' or a mapping of labels to weights, not {value!r}.")


@dataclass(kw_only=True, repr=False, eq=False)
class CommonParameters:
    categorical_features: Any = parameter(
        None,
        checked_where_used,
        "Names, positions or a mask of columns to treat as categories, besides text and categorical types.",
        shapes_model=False,
    )
    max_categories: Any = parameter(
        MAX_CATEGORIES,
        check_max_categories,
        "A column keeps this many of its most frequent categories. The rest count as missing.",
    )
    random_state: Any = parameter(0, accept.seed, "The seed of every draw. None takes one from NumPy.")
    n_jobs: Any = parameter(
        None,
        checked_where_used,
        "Threads to use, which never change the model. None is the usable cores, capped by OMP_NUM_THREADS.",
        shapes_model=False,
    )


@dataclass(kw_only=True, repr=False, eq=False)
class RegressionLossParameters:
    loss: Any = parameter(
        "squared_error", accept.one_of(*REGRESSION_LOSSES), f"The loss to minimise: {', '.join(REGRESSION_LOSSES)}."
    )
    quantile: Any = parameter(
        0.5, _check_quantile, "The level of the quantile loss, or a rising list for a column each."
    )
    huber_delta: Any = parameter(
        "auto",
        accept.positive_number(also=AUTO),
        'The residual at which Huber\'s loss turns linear. "auto" is 1.345 robust standard deviations of y.',
    )
    tweedie_power: Any = parameter(1.5, accept.number_between(1, 2), "The Tweedie loss's power: 1 is Poisson, 2 gamma.")


@dataclass(kw_only=True, repr=False, eq=False)
class ClassLossParameters:
    loss: Any = parameter(
        "log_loss",
        accept.one_of(*CLASSIFICATION_LOSSES),
        "The loss to minimise: log_loss, exponential (two classes), or hinge, which gives no probabilities.",
    )


def resolve_loss(
    params: Any, n_classes: int | None, targets: np.ndarray, weights: np.ndarray | None, comm: Communicator = LOCAL
) -> Loss:
    """Return the loss that checked parameters name, and settle their "auto" Huber delta in place."""
    if params.loss == "huber" and params.huber_delta == "auto":
        params.huber_delta = automatic_huber_delta(targets, weights, comm)
    return make_loss(params.loss, n_classes, params)


@dataclass(kw_only=True, repr=False, eq=False)
class BoostingParameters(CommonParameters):
    n_estimators: Any = parameter(
        "auto",
        accept.whole_number(1, also=AUTO),
        'Rounds of boosting, or under early stopping the most. "auto" chooses by validation. `params_` shows what '
        'each "auto" came to.',
    )
    learning_rate: Any = parameter(
        "auto",
        accept.positive_number(also=AUTO),
        'The share of its best step that a leaf takes. "auto" suits it to the data and to `n_estimators`.',
    )
    leaf_update: Any = parameter(
        "newton",
        accept.one_of("newton", "line_search"),
        'Whether each leaf takes its own best step, or a tree fitted to the gradient takes one step ("line_search").',
    )
    init: Any = init_parameter()
    growth: Any = parameter(
        "auto",
        accept.one_of("auto", "best_first", "symmetric"),
        'Whether a tree always splits the leaf that gains most, or is "symmetric", with one split for a whole level.',
    )
    split_noise: Any = parameter(
        "auto",
        accept.non_negative_number(also=AUTO),
        "The noise in a symmetric tree's choice of feature, in units of what a split gains by chance.",
    )
    category_penalty: Any = parameter(
        "auto",
        accept.non_negative_number(also=AUTO),
        'What a split into two sets of categories must gain, in units of what the best sets gain by chance. "auto" is '
        "1, or less where validation finds that better.",
    )
    max_leaf_nodes: Any = parameter(
        "auto",
        accept.whole_number(2, also=("auto", None)),
        'The most leaves in a tree, or None. "auto" follows `max_depth`, or else the rows.',
    )
    max_depth: Any = parameter(None, accept.whole_number(1, also=(None,)), "The most splits from root to leaf.")
    min_samples_leaf: Any = parameter(
        "auto",
        accept.whole_number(1, also=AUTO),
        "The fewest rows in a leaf, whatever their weights.",
    )
    min_hessian_leaf: Any = parameter(
        "auto",
        accept.non_negative_number(also=AUTO),
        'The least sum of hessians in a leaf, with weights scaled to a mean of 1. "auto" is 0.001, which under a log '
        "link is multiplied by the mean hessian.",
    )
    l1_regularization: Any = parameter(0.0, accept.non_negative_number(), "The penalty on the size of a leaf's step.")
    l2_regularization: Any = parameter(
        "auto",
        accept.non_negative_number(also=AUTO),
        "The penalty on half the square of a leaf's step.",
    )
    max_features: Any = parameter(
        "auto",
        accept.count_or_fraction(also=("auto", "sqrt", "log2", None)),
        'Features drawn for each split: a count, a fraction, "sqrt" or "log2". None is all.',
    )
    subsample: Any = parameter(
        "auto",
        accept.fraction(also=AUTO),
        'The fraction of the rows that each round sees, for its splits and its leaves alike. "auto" is 1.',
    )
    split_subsample: Any = parameter(
        "auto",
        accept.fraction(also=AUTO),
        "The fraction of a round's rows that choose its splits. Leaves are still set from all of them. "
        '"auto" follows the rows, the leaves and how evenly the gradient is spread.',
    )
    max_bins: Any = parameter(MAX_BINS, check_max_bins, "The most bins for a feature's values, from 2 to 255.")
    monotonic_cst: Any = parameter(
        None, checked_where_used, "1 for rising or -1 for falling: a mapping from names or positions, or one a feature."
    )
    interaction_cst: Any = parameter(
        None,
        checked_where_used,
        'Lists of the names or positions that may share a branch, "pairwise" or "no_interactions". '
        "Unlisted features may share one with each other.",
    )
    metrics: Any = parameter(
        None,
        check_metrics,
        "Names or functions (y, response) to record in the history. Early stopping follows the first. By default the "
        "loss, where there are validation rows.",
        shapes_model=False,
    )
    early_stopping: Any = parameter(
        "auto",
        accept.flag(also=AUTO),
        "Whether to stop once the first metric no longer improves, and keep the best round. "
        '"auto" does so with validation data, `n_iter_no_change` or `validation_fraction`. It holds rows out if need '
        "be, or leaves the choice to `cv`.",
    )
    validation_fraction: Any = parameter(
        0.1, accept.fraction(whole_allowed=False), "The fraction of the rows, and of each class, to hold out."
    )
    cv: Any = parameter(
        None,
        check_cv,
        "A number of folds, a splitter or a list of splits. They score each round, and choose the rounds and the rate "
        "unless those are given. The fit then uses all of the rows.",
        shapes_model=False,
    )
    n_iter_no_change: Any = parameter(
        "auto",
        accept.whole_number(1, also=AUTO),
        "Rounds without a new best after which to stop: 50, or 20 on fewer than 50 rows.",
    )
    max_time: Any = parameter(
        None, accept.positive_number(also=(None,)), "Seconds after which no more rounds start.", shapes_model=False
    )
    checkpoint_path: Any = parameter(
        None,
        _check_path,
        "A model file that the fit keeps saving to, and resumes from if it exists. One of another fit is an error.",
        shapes_model=False,
    )
    checkpoint_every: Any = parameter(
        10,
        accept.whole_number(1),
        "The rounds between checkpoints. After round 200, one is put off while saving takes over a tenth of the time.",
        shapes_model=False,
    )
    verbose: Any = parameter(False, accept.flag(), "Whether to show a progress bar.", shapes_model=False)


@dataclass(kw_only=True, repr=False, eq=False)
class ClassWeightParameter:
    class_weight: Any = parameter(
        None,
        _check_class_weight,
        'Multiplies the rows\' weights: a mapping of labels to positive numbers, or "balanced" for equal totals.',
    )


@dataclass(kw_only=True, repr=False, eq=False)
class TrainingParameters(ClassWeightParameter, RegressionLossParameters, BoostingParameters):
    """What `train` takes."""

    loss: Any = tree_loss_parameter(*ALL_LOSSES)
