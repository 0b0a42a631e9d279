"""What a gradient-boosted fit takes: its parameters, which the estimators inherit, and its other inputs."""

import math
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore.boosting.derive.lots import Timeline
from boostcore.checks import validators as accept
from boostcore.checks.parameters import AUTO, checked_where_used, parameter
from boostcore.data.binning.bin_mapper import check_max_bins
from boostcore.data.binning.binner import MAX_BINS
from boostcore.derived.recipes import FAMILIES, check_families
from boostcore.limits import MAX_SEEDS
from boostcore.losses.registry import (
    ALL_LOSSES,
    DistributionParameters,
    RankingLossParameters,
    RegressionLossParameters,
    SurvivalLossParameters,
)
from boostcore.model.model import Model
from boostcore.training.common_parameters import CommonParameters, init_parameter
from boostcore.training.folds import check_cv
from boostcore.training.rounds import Callback, RoundParameters


@dataclass(frozen=True)
class TreeOptions:
    """What no parameter of ours asks for, but those of `boostcore.lightgbm` do. A model does not record these."""

    # The fraction of the features that is drawn for each tree. `max_features` are drawn from those.
    tree_features: float = 1.0
    rounds_per_bag: int = 1
    # The limit on the size of a leaf's Newton step, before the learning rate.
    max_newton_step: float = math.inf


@dataclass(frozen=True)
class FitInputs:
    """What a fit takes besides its Dataset and parameters. The first four are as for `train`."""

    validation: Any = None
    groups: Any = None
    callbacks: Iterable[Callback] = ()
    init_model: Model | None = None
    # As in scikit-learn, `n_estimators` then counts the rounds of `init_model` too, and later fits may add more.
    warm_start: bool = False
    # Whether a custom loss is one of classes.
    classify: bool = False
    # Those of a larger table, which the training rows need not all hold.
    classes: np.ndarray | None = None
    # Where the rows are one fold's of a `cv` that runs forward in time.
    timeline: Timeline | None = None
    tree_options: TreeOptions = TreeOptions()
    started: float = field(default_factory=time.monotonic)

    def deadline(self, max_time: float | None) -> float:
        return self.started + (max_time or math.inf)


def check_metrics(name: str, value: Any) -> Any:
    metrics = list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
    if not all(isinstance(metric, str) or callable(metric) for metric in metrics):
        raise ValueError(f"{name} must be a list of names or functions, not {value!r}.")
    return metrics


def check_path(name: str, value: Any) -> Any:
    if not isinstance(value, str | os.PathLike | None):
        raise ValueError(f"{name} must be a path or None, not {value!r}.")
    return value


def tree_loss_parameter(*names: str) -> Any:
    """A loss by name, the first by default, or as a function."""

    def check(name: str, value: Any) -> Any:
        return value if callable(value) else accept.one_of(*names)(name, value)

    doc = f"The loss to minimise: {', '.join(names)}, or a function (y, raw) -> (gradient, hessian)."
    return parameter(names[0], check, doc)


def _check_n_seeds(name: str, value: Any) -> Any:
    """A model's values are divided by it. Only a power of two can be undone exactly, as a fit that resumes must."""
    n_seeds = accept.whole_number(1, MAX_SEEDS, also=AUTO)(name, value)
    if n_seeds != "auto" and n_seeds.bit_count() > 1:
        raise ValueError(f"{name} must be a power of two, such as 2, 4 or 8, not {value!r}.")
    return n_seeds


def _check_class_weight(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {label: accept.positive_number()(f"{name}[{label!r}]", weight) for label, weight in value.items()}
    if value is None or (isinstance(value, str) and value == "balanced"):
        return value
    raise ValueError(f"{name} must be None, 'balanced' or a mapping of labels to weights, not {value!r}.")


@dataclass(kw_only=True, repr=False, eq=False)
class BoostingParameters(RoundParameters, CommonParameters):
    effort: Any = parameter(
        "standard",
        accept.one_of("quick", "standard", "thorough"),
        'How much time the fit spends on choosing every "auto" well: "quick" for a first look, "standard", or '
        '"thorough" for the last bit of accuracy. Try this before any other parameter.',
    )
    derived_features: Any = parameter(
        "auto",
        check_families,
        f"The families of features to derive, where held-out rows show a gain: a list from {', '.join(FAMILIES)}, or "
        'False for none. "auto" follows `effort`.',
    )
    n_estimators: Any = parameter(
        "auto",
        accept.whole_number(1, also=AUTO),
        'The number of rounds, each of which adds a tree, or under early stopping the most rounds. "auto" runs a '
        "few quick trial fits to see how long the held-out loss keeps falling. After the fit, `params_` shows what "
        'each "auto" came to.',
    )
    learning_rate: Any = parameter(
        "auto",
        accept.positive_number(also=AUTO),
        "Multiplies what each tree adds. A lower rate needs more rounds, and often predicts a little better. "
        '"auto" is chosen from the same trial fits as `n_estimators`, and suits any number of rounds that you '
        "give. If the fit stops early, it is 0.05, or 0.1 from 100,000 rows.",
    )
    n_seeds: Any = parameter(
        "auto",
        _check_n_seeds,
        "The model is the mean of this many fits, each with random draws and a search for derived features of its own: "
        '1, 2, 4, 8 and so on. They take the rounds in turn, so `n_estimators` counts those of all. "auto" is 1, or '
        'usually 2 under `effort="thorough"`.',
    )
    leaf_update: Any = parameter(
        "newton",
        accept.one_of("newton", "line_search"),
        'How the values of the leaves are set. Under "newton" each leaf takes its own best step. Under '
        '"line_search" the tree is fitted to the gradient, and then scaled by one best step, as in the textbook '
        "algorithm.",
    )
    leaves: Any = parameter(
        "constant",
        accept.one_of("constant", "linear"),
        'What a leaf holds: one number ("constant"), or also a slope in some features ("linear"), which suits '
        "smooth targets and trends.",
    )
    init: Any = init_parameter()
    growth: Any = parameter(
        "auto",
        accept.one_of("auto", "best_first", "symmetric", "mixed"),
        'The shape of the trees. "best_first" always splits the leaf that gains most, as LightGBM does. '
        '"symmetric" uses one split for a whole level, as CatBoost does, which overfits less. "mixed" is the mean '
        'of a fit of each kind. "auto" is symmetric for most tables, unless trial fits favour another. It is best '
        "first if you give `max_leaf_nodes`, and on tiny or sparse tables.",
    )
    split_noise: Any = parameter(
        "auto",
        accept.non_negative_number(also=AUTO),
        "The random noise that a symmetric tree adds to each feature's gain, so that features which are nearly as "
        'good are used too. The unit is what a split gains by chance, and 0 is no noise. "auto" is usually 1.',
    )
    category_penalty: Any = parameter(
        "auto",
        accept.non_negative_number(also=AUTO),
        "Guards against overfitting columns of many categories. It is taken off the gain of a split into two sets "
        'of categories, in units of what the best sets gain by chance. "auto" is 1, or from 0.25 to 2 as trial '
        "fits suggest.",
    )
    max_leaf_nodes: Any = parameter(
        "auto",
        accept.whole_number(2, also=("auto", None)),
        "The most leaves in a tree, or None for no limit. More leaves learn finer interactions, and overfit "
        'sooner. "auto" is as many as `max_depth` allows, if that is given. Otherwise it grows with the table: '
        "from 16 in symmetric trees, and 31 best first, to about 256.",
    )
    max_depth: Any = parameter(
        None,
        accept.whole_number(1, also=(None,)),
        "The most splits from a tree's root to a leaf. None leaves the size to `max_leaf_nodes`.",
    )
    min_samples_leaf: Any = parameter(
        "auto",
        accept.whole_number(1, also=AUTO),
        'The fewest rows in a leaf, whatever their weights. Raise it to overfit less. "auto" is a twentieth of the '
        "rows, up to 20, in best-first trees, and usually 1 in symmetric ones.",
    )
    min_hessian_leaf: Any = parameter(
        "auto",
        accept.non_negative_number(also=AUTO),
        "The least sum of hessians (second derivatives of the loss) in a leaf, with weights scaled to a mean of 1. "
        'It prevents leaves whose value rests on too little. "auto" is 0.001, times the mean hessian for a loss '
        "with a log link, such as poisson.",
    )
    min_split_gain: Any = parameter(
        0.0,
        accept.non_negative_number(),
        "A split that gains less than this is not made. The gain is its children's G² / (H + λ) less its own, "
        "where G and H are the sums of gradients and hessians, and λ is `l2_regularization`.",
    )
    l1_regularization: Any = parameter(
        0.0,
        accept.non_negative_number(),
        "The L1 penalty on the values of the leaves. It shrinks them, and sets the weakest to 0.",
    )
    l2_regularization: Any = parameter(
        "auto",
        accept.non_negative_number(also=AUTO),
        "The L2 penalty on the values of the leaves. It is added to each leaf's sum of hessians, so it shrinks "
        'small leaves most. "auto" starts from 1.5, and is adjusted to the classes, the loss and the size of the '
        "table.",
    )
    max_features: Any = parameter(
        "auto",
        accept.count_or_fraction(also=("auto", "sqrt", "log2", None)),
        'How many features are drawn at random for each split to choose from: a count, a fraction, "sqrt", "log2", '
        'or None for all. "auto" is usually 0.7, and all where there are three or fewer.',
    )
    subsample: Any = parameter(
        "auto",
        accept.fraction(also=AUTO),
        "The fraction of the rows, drawn anew for each round, from which both its splits and its leaves are "
        'learnt. "auto" is 1.',
    )
    split_subsample: Any = parameter(
        "auto",
        accept.fraction(also=AUTO),
        "The fraction of a round's rows that choose its splits, which saves time. The leaves are still set from "
        'all of them. "auto" is half or less in symmetric trees. In best-first trees it is all of the rows, unless '
        "the table is large.",
    )
    max_bins: Any = parameter(
        MAX_BINS,
        check_max_bins,
        "The most bins that a feature's values are sorted into, from 2 to 255. Trees split only between bins.",
    )
    monotonic_cst: Any = parameter(
        None,
        checked_where_used,
        "Makes the prediction only rise (1) or only fall (-1) as a feature rises. Give a mapping from the "
        "features' names or positions, or a list with an entry for each, where 0 leaves one free.",
    )
    interaction_cst: Any = parameter(
        None,
        checked_where_used,
        'Limits which features may share a branch of a tree: lists of names or positions, "pairwise" for any two, '
        'or "no_interactions" for one alone. Unlisted features may share a branch with each other.',
    )
    metrics: Any = parameter(
        None,
        check_metrics,
        'What to record in the history after each round: any loss, "rmse", "mae", "accuracy", "auc", '
        '"average_precision", "ndcg@k", "map@k", "concordance", or functions of (y, response). Early stopping '
        "follows the first. None records the loss, where there are validation rows.",
        shapes_model=False,
    )
    early_stopping: Any = parameter(
        "auto",
        accept.flag(also=AUTO),
        "Whether to stop once the first metric no longer improves on held-out rows, and keep the best round. "
        '"auto" does so if you give validation data, `n_iter_no_change` or `validation_fraction`. Without '
        "validation data or `cv`, some training rows are held out.",
    )
    validation_fraction: Any = parameter(
        0.1,
        accept.fraction(whole_allowed=False),
        "The fraction of the rows, and of each class, that early stopping holds out when there are no validation data.",
    )
    cv: Any = parameter(
        None,
        check_cv,
        "Chooses the rounds and the learning rate by cross-validation, unless those are given: a number of folds, "
        "a scikit-learn splitter, or a list of (train, test) rows. The model is then fitted on all of the rows.",
        shapes_model=False,
    )
    n_iter_no_change: Any = parameter(
        "auto",
        accept.whole_number(1, also=AUTO),
        'Early stopping ends the fit after this many rounds without a new best. "auto" is 50, or 20 on fewer than '
        "50 rows, times `n_seeds`.",
    )
    checkpoint_path: Any = parameter(
        None,
        check_path,
        "A model file that the fit keeps saving to, and resumes from if it exists. One of another fit is an error.",
        shapes_model=False,
    )
    checkpoint_every: Any = parameter(
        10,
        accept.whole_number(1),
        "The rounds between checkpoints. After round 100, one is put off while saving takes over a tenth of the time.",
        shapes_model=False,
    )


@dataclass(kw_only=True, repr=False, eq=False)
class ClassWeightParameter:
    class_weight: Any = parameter(
        None,
        _check_class_weight,
        'Multiplies the rows\' weights: a mapping of labels to positive numbers, or "balanced" for equal totals.',
    )


def _check_class_order(name: str, value: Any) -> Any:
    if value is None:
        return None
    if (
        isinstance(value, str | Mapping | set)
        or not isinstance(value, Iterable)
        or len(set(labels := list(value))) < len(labels)
    ):
        raise ValueError(f"{name} must list each class once, from the lowest up, not {value!r}.")
    return labels


@dataclass(kw_only=True, repr=False, eq=False)
class ClassOrderParameter:
    # A model holds the order in its classes.
    class_order: Any = parameter(
        None,
        _check_class_order,
        "Under the ordinal loss, the classes from the lowest up. It is not needed for numbers, nor by a classifier "
        "whose y is an ordered categorical of pandas.",
        shapes_model=False,
    )


@dataclass(kw_only=True, repr=False, eq=False)
class TrainingParameters(
    ClassOrderParameter,
    ClassWeightParameter,
    DistributionParameters,
    RankingLossParameters,
    SurvivalLossParameters,
    RegressionLossParameters,
    BoostingParameters,
):
    """What `train` takes."""

    loss: Any = tree_loss_parameter(*ALL_LOSSES)
