"""What a booster is to fit: the task, the loss, the metrics, and the rows to train and to validate on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from boostcore.boosting.derive.learner import ExtendedTable, FeatureLearner
from boostcore.boosting.parameters import FitInputs, TrainingParameters, TreeOptions
from boostcore.boosting.resume import require_same_response
from boostcore.boosting.scored_rows import TrainingRows
from boostcore.checks.validators import prefixing_errors
from boostcore.data.binning.bin_mapper import Binning
from boostcore.data.dataset import Dataset, state_of
from boostcore.data.dataset_state import DatasetState
from boostcore.data.rows.details import Details
from boostcore.data.rows.rows import RawRows, Rows
from boostcore.data.tables.containers import Table
from boostcore.data.tables.offsets import offset_or_column
from boostcore.data.tables.targets import relative_weights
from boostcore.derived.recipes import Recipe
from boostcore.losses.loss import Loss
from boostcore.losses.registry import automatic_parameters, resolve_loss
from boostcore.metrics.metrics import Metric, make_metric
from boostcore.model.model import Model, parts_of
from boostcore.numerics.exact_sums import summarise
from boostcore.runtime.threads import count_threads
from boostcore.training.folds import Split, Units, copies_among, dataset_splits, row_groups
from boostcore.training.task import Task, find_task
from boostcore.training.time_series import periods_of


@dataclass(frozen=True)
class FirstDerivatives:
    """What the derivatives at the best constant say of a table.

    `effective_rows` is below the rows where rare classes, outliers or weights put most of the gradient in a few.
    """

    mean_hessian: float
    effective_rows: float

    @classmethod
    def of(cls, rows: TrainingRows) -> Self:
        """This overwrites the rows' gradients."""
        gradients, n_threads, comm = rows.gradients.ravel(), rows.n_threads, rows.shard.comm
        sizes, n_rows = summarise(gradients, n_threads, comm), rows.shard.n_rows
        mean_hessian = summarise(rows.hessians.ravel(), n_threads, comm).total / sizes.count
        if not sizes.largest:
            return cls(mean_hessian, n_rows)
        gradients /= sizes.largest
        gradients *= gradients
        # Kish's effective fraction: 0.64 under normal noise, and four times the frequency of a rare class.
        fraction = (sizes.size / sizes.largest) ** 2 / (summarise(gradients, n_threads, comm).total * sizes.count)
        return cls(mean_hessian, n_rows * min(4 * fraction * rows.loss.n_outputs, 1.0))


@dataclass(frozen=True, eq=False)
class BoostingProblem:
    """The rows are encoded for the task.

    Attributes
    ----------
    loss_parameters : what the "auto" parameters of the loss came to.
    validation_sets : early stopping follows the first, which is also `validation`. The others are only measured.
    groups : the group or query of each training row, numbered alike in all processes.
    folds : those of `cv`, if it is given.
    earlier : the model that the fit goes on from. The rows' `earlier_scores` are of its first `n_rounds_prescored`.
    recipes : those of the derived features, which `learner` learns from the training rows.
    last_bins : for some inputs, such as a date to forecast from, the bin that the trees take all later ones for.
    """

    task: Task
    loss: Loss
    loss_parameters: dict[str, Any]
    metrics: list[Metric]
    binning: Binning
    training: Rows
    validation_sets: tuple[Rows, ...]
    groups: np.ndarray | None
    folds: list[Split]
    earlier: Model | None
    n_rounds_prescored: int
    n_threads: int
    recipes: tuple[Recipe, ...] = ()
    tree_options: TreeOptions = TreeOptions()
    learner: FeatureLearner | None = None
    last_bins: dict[int, int] = field(default_factory=dict)
    # Each of these takes passes over the rows, and is kept once it is found. All processes must ask for one together.
    _found_copies: list[np.ndarray | None] = field(default_factory=list)
    _found_constant: list[np.ndarray] = field(default_factory=list)
    _found_derivatives: list[FirstDerivatives] = field(default_factory=list)

    def holding_out(self, rest: Rows, held: Rows | None) -> Self:
        """Return the problem of some of the rows, from which alone it learns its derived features."""
        learner = None if self.learner is None else FeatureLearner(rest, self.learner.setting)
        unknown: dict[str, Any] = {"_found_copies": [], "_found_constant": [], "_found_derivatives": []}
        return replace(
            self, training=rest, validation_sets=() if held is None else (held,), metrics=[], learner=learner, **unknown
        )

    def with_loss(self, loss: Loss, loss_parameters: dict[str, Any]) -> Self:
        return replace(self, loss=loss, loss_parameters=loss_parameters, _found_constant=[], _found_derivatives=[])

    def extended_table(self, n_threads: int) -> ExtendedTable:
        if self.learner is None:
            table = ExtendedTable(self.binning, self.training.columns)
        else:
            table = self.learner.extend(self.recipes, n_threads)
        return table.with_last_bins(self.last_bins)

    def copies(self) -> np.ndarray | None:
        """Return a number for each training row, the same for copies."""
        if not self._found_copies:
            self._found_copies.append(copies_among(self.training, self.n_threads))
        return self._found_copies[0]

    def groups_or_periods(self) -> np.ndarray | None:
        """Return the caller's groups, or else the periods of a time series."""
        return periods_of(self.training, self.n_threads) if self.groups is None else self.groups

    def units(self) -> np.ndarray | None:
        """Return a number for each training row, the same for those that must be held out together."""
        groups = self.groups_or_periods()
        return self.copies() if groups is None else groups

    def best_constant(self) -> np.ndarray:
        """Return the score of each output that suits the training rows best."""
        if not self._found_constant:
            rows = self.training
            self.loss.check_rows(rows.target, rows.offsets)
            weights = relative_weights(rows.weights, rows.comm)
            self._found_constant.append(self.loss.best_constant(rows.target, weights, rows.offsets, rows.comm))
        return self._found_constant[0]

    def first_derivatives(self) -> FirstDerivatives:
        if not self._found_derivatives:
            rows = TrainingRows(self.training, self.loss, self.best_constant(), self.n_threads)
            self._found_derivatives.append(FirstDerivatives.of(rows))
        return self._found_derivatives[0]

    @property
    def validation(self) -> Rows | None:
        return self.validation_sets[0] if self.validation_sets else None

    @property
    def most_categories(self) -> int:
        return max((len(feature.categories) for feature in self.binning.schema.non_numbers.values()), default=0)

    @property
    def n_rows(self) -> int:
        """The training rows of all processes."""
        return self.training.shard.n_rows

    @property
    def n_earlier_rounds(self) -> int:
        return 0 if self.earlier is None else self.earlier.n_rounds


def prepare_problem(
    dataset: Dataset, params: TrainingParameters, inputs: FitInputs, earlier: Model | None, prescored: Model | None
) -> BoostingProblem:
    """`prescored` has those first rounds of `earlier` that are to score the rows' raw values."""
    data, n_threads = state_of(dataset), count_threads(params.n_jobs)
    task = find_task(dataset, params, inputs.classify, inputs.classes if earlier is None else earlier.classes)
    if earlier is not None and earlier.target_names:  # which may be in another order
        task = replace(task, target_names=earlier.target_names)
    n_classes = None if task.classes is None else len(task.classes)
    rows = task.encode(_with_scores(data.rows, data, prescored, n_threads), n_threads)
    validation, groups, folds = list[Rows](), row_groups(data, inputs.groups), []
    if inputs.validation is not None:
        if params.cv is not None:
            raise ValueError("Give validation data or cv, not both.")
        given = inputs.validation if isinstance(inputs.validation, list) and inputs.validation else [inputs.validation]
        for number, each in enumerate(given, start=1):
            with prefixing_errors("In the validation data" if len(given) == 1 else f"In validation set {number}"):
                validation.append(task.encode(_read_validation(each, data, prescored, n_threads)))
    elif params.cv is not None:
        divided, by_class = task.to_divide(rows)
        folds = dataset_splits(params.cv, data, divided, inputs.groups, by_class, params.random_state)
    elif params.early_stopping:
        is_held = _hold_out(*task.to_divide(rows), groups, params)
        groups = None if groups is None else groups[~is_held]
        rows, validation = rows.where(~is_held, n_threads), [rows.where(is_held, n_threads)]

    loss_parameters = automatic_parameters([params.loss], params, rows.target, rows.weights, rows.comm)
    params = replace(params, **loss_parameters)
    loss = make_tree_loss(params, n_classes, rows)
    if earlier is not None:
        require_same_response(loss, earlier)
    if (n_classes or 0) > 2 and not loss.moves_outputs_together and any(params.monotonic_cst or ()):
        raise ValueError("monotonic_cst needs two classes: with more, no score moves one probability alone.")
    metrics = _make_metrics(params, loss, n_classes, rows, is_validated=bool(validation or folds))
    n_prescored = 0 if prescored is None else prescored.n_rounds
    return BoostingProblem(
        task,
        loss,
        loss_parameters,
        metrics,
        data.binning,
        rows,
        tuple(validation),
        groups,
        folds,
        earlier,
        n_prescored,
        n_threads,
        tree_options=inputs.tree_options,
    )


def make_tree_loss(params: TrainingParameters, n_classes: int | None, rows: Rows) -> Loss:
    loss = resolve_loss(params, n_classes, rows.target, rows.weights, rows.comm)
    if loss.ranks and rows.queries is None:
        raise ValueError("Ranking needs query_id, which says which rows compete with one another.")
    return loss.for_boosting()


def training_loss(loss: Loss, params: Any) -> Loss:
    """Return the loss whose derivatives trees follow. Pilots run before `spread_factor` is settled."""
    factor = params.spread_factor
    return loss.with_spread_factor(factor) if loss.link.gives_distribution and factor != "auto" else loss


def _make_metrics(
    params: TrainingParameters, loss: Loss, n_classes: int | None, rows: Rows, is_validated: bool
) -> list[Metric]:
    """Metrics cost a pass over the rows, so the loss is measured only where it is asked for or compared."""
    names = params.metrics or ([params.loss] if is_validated and not loss.is_custom else [])
    if params.cv is not None and not names:
        raise ValueError("A custom loss needs metrics for the folds of cv to be scored by. Give one, or leave cv out.")
    if params.early_stopping and not names:
        raise ValueError("A custom loss needs metrics to stop early on. Give one, or set early_stopping=False.")
    params = replace(params, **automatic_parameters(names, params, rows.target, rows.weights, rows.comm))
    metrics = [make_metric(name, loss, n_classes, params) for name in names]
    if len({metric.name for metric in metrics}) < len(metrics):
        raise ValueError(f"metrics must have different names, but are {[metric.name for metric in metrics]}.")
    return metrics


def _hold_out(rows: Rows, by_class: bool, groups: np.ndarray | None, params: TrainingParameters) -> np.ndarray:
    units = Units.of(rows, groups, by_class)
    is_held = units.hold_out(params.validation_fraction, params.random_state)
    if not rows.comm.allreduce_max(is_held.any()):
        raise ValueError(
            f"validation_fraction={params.validation_fraction} of {len(units)} {units.name} holds none out. Raise it, "
            "give validation data, or set early_stopping=False."
        )
    return is_held


def _read_validation(validation: Any, data: DatasetState, prescored: Model | None, n_threads: int) -> Rows:
    """Return a Dataset, or the arguments of `RawRows.read`, in the bins of the training data."""
    if isinstance(validation, Dataset):
        held = state_of(validation)
        rows = _with_scores(held.rows_in(data.binning, n_threads), held, prescored, n_threads)
    elif isinstance(validation, tuple) and 2 <= len(validation) <= 5:
        X, y, weights, offset, query_id = (*validation, None, None, None)[:5]
        given = RawRows.read(
            X, y, weights, offset_or_column(offset, data.binning.schema.offset), query_id, several=True
        )
        if given.table.n_rows == 0:
            raise ValueError("X has no rows.")
        rows = given.with_columns(
            data.binning.apply(given.table, n_threads), Details.of(given.table, data.binning.schema)
        )
        rows = _with_scores(rows, [given.table], prescored, n_threads)
    else:
        raise TypeError("validation must be a Dataset, (X, y) or (X, y, sample_weight), or a list of them.")
    for name, attribute in [("offset", "offsets"), ("query_id", "queries")]:
        if getattr(data.rows, attribute) is not None and getattr(rows, attribute) is None:
            raise ValueError(f"the training rows have {name}, so these need it too.")
    return rows


def _with_scores(rows: Rows, source: DatasetState | Iterable[Table], model: Model | None, n_threads: int) -> Rows:
    """Give the rows a model's scores, if there is one and the values behind their bins are still at hand."""
    if model is None or (tables := source.values() if isinstance(source, DatasetState) else source) is None:
        return rows
    body, start = parts_of(model).body, 0
    scores = np.empty((body.n_outputs, len(rows)))
    for table in tables:
        scores[:, start : start + table.n_rows] = body.scores(table, model.n_rounds, n_threads)
        start += table.n_rows
    return replace(rows, earlier_scores=scores)
