"""`refit`: the same splits, with leaves set from new data."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from boostcore.boosting.leaf_models import GrownTree, SetLeaves, choose_leaf_model
from boostcore.boosting.mixture import member_of_round, member_parameters
from boostcore.boosting.parameters import TrainingParameters
from boostcore.boosting.problem import make_tree_loss, training_loss
from boostcore.boosting.resume import require_same_response, stored_parameters
from boostcore.boosting.scored_rows import TrainingRows
from boostcore.checks.parameters import check_parameters
from boostcore.data.binning.bin_table import NO_COLUMNS
from boostcore.data.rows.rows import RawRows
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.data.tables.offsets import offset_or_column
from boostcore.losses.registry import loss_type
from boostcore.model.baseline import Baseline
from boostcore.model.model import Model, parts_of, with_parts
from boostcore.model.parts import ModelParts
from boostcore.model.predict.block_compiler import restate_over_bytes
from boostcore.model.predict.predictor import TreePredictor
from boostcore.model.provenance import Provenance
from boostcore.model.seen_rows import SeenRows
from boostcore.numerics.exact_sums import sum_by_group
from boostcore.runtime.threads import count_threads
from boostcore.training.task import Task, weigh_classes
from boostcore.trees.core.constraints import Constraints
from boostcore.trees.core.tree import BinnedTree
from boostcore.trees.growers import LeafPenalties
from boostcore.trees.leaves.leaf_sums import newton_steps, sum_upwards
from boostcore.trees.leaves.row_leaves import RowLeaves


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

    The rounds are replayed in order under the model's own parameters. A leaf that no row reaches gets 0. Derived
    features stay as they are. Some have seen the targets of the training rows, so leaves that are set from those rows
    trust them too much.

    Parameters
    ----------
    model : Model
        For an estimator, its `model_`.
    X, y, sample_weight, offset, query_id, n_jobs
        As for `Dataset`.

    Returns
    -------
    Model
        A new one. `model` is not changed.

    Examples
    --------
    >>> import boostcore
    >>> X = [[0], [1]]
    >>> model = boostcore.train(boostcore.Dataset(X, [1, 5]), loss="squared_error", n_estimators=1, learning_rate=1)
    >>> boostcore.refit(model, X, [10, 30]).predict(X).round(6).tolist()
    [10.0, 30.0]
    """
    stored, n_threads = stored_parameters(model), count_threads(n_jobs)
    if loss_type(stored["loss"]).is_custom or stored["leaf_update"] != "newton":
        raise ValueError('refit needs a built-in loss and leaf_update="newton".')
    if len(parts_of(model).trees.lines):
        raise ValueError('refit cannot set the lines of leaves="linear". Fit afresh, or go on with init_model.')
    params, parts, classes = check_parameters(TrainingParameters, stored), parts_of(model), model.classes
    given = RawRows.read(X, y, sample_weight, offset_or_column(offset, parts.schema.offset), query_id, several=True)
    if given.table.n_rows == 0 or (given.offsets is None) != (parts.schema.offset is False):
        raise ValueError("refit needs at least one row, and an offset exactly if the model was trained with one.")
    is_resolved = "auto" not in (params.learning_rate, params.l2_regularization)
    if not is_resolved or loss_type(params.loss).classifies != (classes is not None):
        raise ValueError("The model's params are not those that a fit records, so it cannot be refitted.")
    plain = given.with_columns(NO_COLUMNS)
    if params.strata is not None:
        raise ValueError("refit does not take a model that has strata. Fit afresh.")
    class_weights = None if classes is None else weigh_classes(params.class_weight, classes, plain)
    task = Task(classes, class_weights, parts.target_names, loss_type(params.loss).times_events)
    encoded = task.encode(plain)
    loss = make_tree_loss(params, None if classes is None else len(classes), encoded)
    require_same_response(loss, model)

    cells, members = parts.predictor.reader(given.table, n_threads), []
    by_member = member_parameters(params)
    all_rows = [TrainingRows(encoded, training_loss(loss, params), params.init, n_threads) for _ in by_member]
    for own, rows in zip(by_member, all_rows, strict=True):
        rows.share_the_total(all_rows)
        source = _StoredTrees(parts, cells, rows, own)
        leaf_model = choose_leaf_model(
            loss, params.leaf_update, parts.trees.value.shape[1] > 1, any(source.directions or ())
        )
        members.append(partial(leaf_model(rows, own.learning_rate, source.directions).fit_round, source.grow))
    turns = (members[member_of_round(number, len(members), loss.n_outputs)] for number in range(model.n_rounds))
    new = [tree for number, fit_round in enumerate(turns) for tree in fit_round(number)[0]]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([np.empty(0), *(getattr(tree, name).ravel() for tree in new)])

    values = joined("values").reshape(parts.trees.value.shape) / len(members)
    trees = replace(parts.trees, start=rows.start, value=values, n_rows=joined("n_rows"), weight=joined("weights"))
    seen = SeenRows.of_table(given.table, parts.schema, encoded.target)
    body = TreePredictor(trees, parts.schema, derived=parts.derived)
    baseline = None
    if loss.has_baseline:
        scores = loss.link.with_offsets(body.scores(given.table, model.n_rounds, n_threads), encoded.offsets)
        baseline = Baseline(rows.loss.fit_baseline(rows.targets, scores, rows.weights))
    return with_parts(
        model, body=body, history={}, calibration=None, baseline=baseline, provenance=Provenance(seen=(seen,))
    )


class _StoredTrees:
    """Its `grow` is a `TreeSource` that searches for no splits, but takes those of a model."""

    def __init__(self, parts: ModelParts, cells: NumericReader, rows: TrainingRows, params: TrainingParameters) -> None:
        self._parts, self._cells, self._rows, self._params = parts, cells, rows, params
        self._nodes, feature_of_column, _ = restate_over_bytes(parts.trees, parts.predictor.extended_schema)
        constraints = Constraints.read(params.monotonic_cst, None, parts.schema)
        by_feature = constraints.extended(
            len(parts.schema.names), [each.recipe.inputs for each in parts.derived]
        ).directions
        self.directions = None if by_feature is None else [by_feature[feature] for feature in feature_of_column]

    def grow(self, round_number: int, set_leaves: SetLeaves) -> list[BinnedTree]:
        return [set_leaves(self._grown(round_number, output)) for output in range(self._parts.trees.trees_per_round)]

    def _grown(self, round_number: int, output: int) -> GrownTree:
        old = self._parts.trees
        number = round_number * old.trees_per_round + output
        nodes = self._nodes[old.tree_starts[number] : old.tree_starts[number + 1]]
        leaves = np.empty((self._cells.n_rows, 1), np.int32)
        self._parts.predictor.walker.find_leaves(self._cells, range(number, number + 1), leaves, self._rows.n_threads)
        node_of_row = leaves[:, 0].astype(np.intp)
        outputs = range(output, output + old.value.shape[1])  # all of them, for vector leaves
        trees = {each: self._newton_tree(nodes, node_of_row, each) for each in outputs}
        tree = replace(trees[output], weights=reduce(np.add, (each.weights for each in trees.values())))
        row_leaves = RowLeaves.of_nodes(node_of_row, len(nodes), self._rows.n_threads)

        def vector_steps() -> np.ndarray:
            return np.column_stack([each.values for each in trees.values()])

        return GrownTree(tree, round_number, output, row_leaves, vector_steps)

    def _newton_tree(self, nodes: np.ndarray, node_of_row: np.ndarray, output: int) -> BinnedTree:
        rows, params = self._rows, self._params
        derivatives = [sum_by_group(each[output], node_of_row, len(nodes)) for each in (rows.gradients, rows.hessians)]
        sums = np.column_stack([*derivatives, np.bincount(node_of_row, minlength=len(nodes))])
        sum_upwards(nodes, sums)
        penalties = LeafPenalties(min_rows=0, min_hessian=0, l1=params.l1_regularization, l2=params.l2_regularization)
        values = newton_steps(sums, penalties, params.learning_rate, rows.loss.max_step)
        return BinnedTree(nodes, np.zeros(len(nodes)), values, n_rows=sums[:, 2], weights=sums[:, 1])
