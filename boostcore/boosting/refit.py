"""`refit`: the same splits, with leaves set from new data."""

import dataclasses
from typing import Any

import numpy as np

from boostcore.boosting.resume import require_same_response, stored_parameters
from boostcore.boosting.scored_rows import ScoredRows
from boostcore.boosting.train import make_tree_loss
from boostcore.checks.parameters import check_parameters
from boostcore.data.binning.bin_table import NO_COLUMNS
from boostcore.data.rows.rows import RawRows, Rows
from boostcore.data.tables.offsets import offset_or_column
from boostcore.losses.registry import CLASSIFICATION_LOSSES
from boostcore.model.model import Model, parts_of, with_parts
from boostcore.model.predict.block_compiler import restate_over_bytes
from boostcore.model.predict.predictor import TreePredictor
from boostcore.model.provenance import Provenance
from boostcore.model.seen_rows import SeenRows
from boostcore.numerics.exact_sums import sum_by_group
from boostcore.runtime.threads import count_threads
from boostcore.training.parameters import TrainingParameters
from boostcore.training.task import Task, weigh_classes
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.leaves.leaf_assignment import newton_steps, sum_upwards


def refit(
    model: Model,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    query_id: Any = None,
    n_jobs: int | None = None,
) -> Model:
    """Return a gradient-boosted model with the same splits, and its start and leaves set from other rows.

    The rounds are replayed in order under the model's own parameters. A leaf that no row reaches gets 0.

    Parameters
    ----------
    model : Model
        For an estimator, its `model_`.
    X, y, sample_weight, offset, query_id, n_jobs
        As for `Dataset`.

    Examples
    --------
    >>> import boostcore
    >>> X = [[0], [1]]
    >>> model = boostcore.train(boostcore.Dataset(X, [1, 5]), loss="squared_error", n_estimators=1, learning_rate=1)
    >>> boostcore.refit(model, X, [10, 30]).predict(X).round(6).tolist()
    [10.0, 30.0]
    """
    stored, n_threads = stored_parameters(model), count_threads(n_jobs)
    if stored["loss"] == "custom" or stored["leaf_update"] != "newton":
        raise ValueError('refit needs a built-in loss and leaf_update="newton".')
    params, source = check_parameters(TrainingParameters, stored), parts_of(model).schema.offset
    given = RawRows.read(X, y, sample_weight, offset_or_column(offset, source), query_id)
    if given.table.n_rows == 0 or (given.offsets is None) != (source is False):
        raise ValueError("refit needs at least one row, and an offset exactly if the model was trained with one.")
    plain, classes = given.with_columns(NO_COLUMNS), model.classes
    is_resolved = "auto" not in (params.learning_rate, params.l2_regularization)
    if not is_resolved or (params.loss in CLASSIFICATION_LOSSES) != (classes is not None):
        raise ValueError("The model's params are not those that a fit records, so it cannot be refitted.")
    by_feature = Constraints.read(params.monotonic_cst, None, parts_of(model).schema).directions
    task = Task(classes, None if classes is None else weigh_classes(params.class_weight, classes, plain))
    rows: Rows = task.encode(plain)
    loss = make_tree_loss(params, None if classes is None else len(classes), rows)
    require_same_response(loss, model)
    scored = ScoredRows(rows, loss, params.init, n_threads)

    old = parts_of(model).trees
    nodes, feature_of_column, _ = restate_over_bytes(old, parts_of(model).schema)
    directions = None if by_feature is None else [by_feature[feature] for feature in feature_of_column]
    values, n_rows, weights = np.empty_like(old.value), np.empty_like(old.n_rows), np.zeros_like(old.weight)
    gradients, hessians = np.empty((2, *scored.scores.shape))
    for number in range(old.n_trees):
        first_output, own = number % old.trees_per_round, slice(*old.tree_starts[number : number + 2])
        if first_output == 0:
            scored.derivatives(scored.scores, gradients, hessians)
        node_of_row = (
            parts_of(model).predictor.leaves(given.table, range(number, number + 1), n_threads)[:, 0].astype(np.intp)
        )
        for output, own_values in enumerate(values[own].T, start=first_output):
            tree = _newton_tree(nodes[own], node_of_row, gradients[output], hessians[output], params, loss.max_step)
            tree = scored.with_final_leaves(tree, output, params.learning_rate, directions, lambda: (node_of_row, True))  # noqa: B023
            own_values[:], n_rows[own] = tree.values, tree.n_rows
            weights[own] += tree.weights
            scored.scores[output] += own_values[node_of_row]

    trees = dataclasses.replace(old, start=scored.start, value=values, n_rows=n_rows, weight=weights)
    provenance = Provenance(seen=(SeenRows.of_table(given.table, parts_of(model).schema, rows.target),))
    return with_parts(
        model, body=TreePredictor(trees, parts_of(model).schema), history={}, calibration=None, provenance=provenance
    )


def _newton_tree(
    nodes: np.ndarray,
    node_of_row: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    params: Any,
    max_step: float,
) -> BinnedTree:
    sums = np.column_stack([sum_by_group(values, node_of_row, len(nodes)) for values in (gradients, hessians)])
    sums = np.column_stack([sums, np.bincount(node_of_row, minlength=len(nodes))])
    sum_upwards(nodes, sums)
    penalties = {"min_rows": 0, "min_hessian": 0, "l1": params.l1_regularization, "l2": params.l2_regularization}
    values = newton_steps(sums, penalties, params.learning_rate, max_step)
    return BinnedTree(nodes, np.zeros(len(nodes)), values, n_rows=sums[:, 2], weights=sums[:, 1])
