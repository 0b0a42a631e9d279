"""Restates trees over the learner's columns as a model's `Trees`, over the features' own values, and back."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from boostcore.model.category_splits import CategorySplits, category_splits
from boostcore.model.predict.block_compiler import group_by_feature
from boostcore.model.predict.routing import BINNED_NODE
from boostcore.model.trees import GROUP_SET_BYTES, LEAF, Trees, rows_as_bytes, set_bytes, store_once
from boostcore.schema import MISSING_CODE, Schema, codes_in
from boostcore.trees.core.feature_plan import FeaturePlan
from boostcore.trees.core.tree import BinnedTree

# Row b is the set of the bins up to b.
_BINS_UP_TO = np.packbits(np.tri(8 * GROUP_SET_BYTES, dtype=bool), axis=1, bitorder="little")


def assemble(
    plan: FeaturePlan,
    start: np.ndarray,
    trees: Sequence[BinnedTree],
    width: int = 1,
    first: int = 0,
    **pooling: Any,
) -> Trees:
    """The nodes have `width` values. The trees are numbered from `first`, and take the outputs' groupings in turn."""

    def joined(name: str) -> np.ndarray:
        return np.concatenate([np.empty(0), *(getattr(tree, name) for tree in trees)])

    sizes = [len(tree.nodes) for tree in trees]
    nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), BINNED_NODE)
    values = np.empty((len(nodes), width))
    np.concatenate([values[:0], *(tree.values.reshape(-1, width) for tree in trees)], out=values)
    tree_of_node, columns = np.repeat(first + np.arange(len(trees)), sizes), nodes["column"].copy()
    threshold, missing_left = np.zeros(len(nodes)), nodes["missing_left"].copy()
    sets: dict[int, bytes] = {}
    groupings: dict[int, bytes] = {}
    for position, users in group_by_feature(columns):
        if position not in plan.category_columns:
            edges = np.append(plan.binning.thresholds[plan.feature_of[position]], np.inf)
            threshold[users] = edges[nodes["bin"][users] - 1]
            continue
        column = plan.category_columns[position]
        going_left = nodes["left_categories"][users] if column.is_set else _BINS_UP_TO[nodes["bin"][users]]
        outputs = tree_of_node[users] % len(column.groupings)
        missing_group = np.array([grouping[MISSING_CODE] for grouping in column.groupings])[outputs]
        missing_left[users] = going_left[np.arange(len(users)), missing_group // 8] >> missing_group % 8 & 1
        if column.keeps_codes:
            going_left = going_left[:, : set_bytes(column.n_bins - 1)]
        else:
            tables = [grouping.tobytes() for grouping in column.groupings]
            groupings.update(zip(users.tolist(), (tables[output] for output in outputs.tolist()), strict=True))
        sets.update(zip(users.tolist(), rows_as_bytes(going_left), strict=True))
    if trees and trees[0].thresholds is not None:
        exact = joined("thresholds")
        threshold = np.where(np.isnan(exact) | (columns == LEAF), threshold, exact)
    category_set, category_sets = store_once(sets, len(nodes))
    grouping, stored_groupings = store_once(groupings, len(nodes))
    return Trees(
        start=start,
        tree_starts=np.cumsum([0, *sizes]),
        category_sets=category_sets,
        groupings=stored_groupings,
        feature=np.append(plan.feature_of, LEAF).take(columns),
        left=nodes["left"],
        threshold=threshold,
        missing_left=missing_left,
        category_set=category_set,
        grouping=grouping,
        value=values,
        gain=joined("gains"),
        n_rows=joined("n_rows"),
        weight=joined("weights"),
        **pooling,
    )


def disassemble(plan: FeaturePlan, trees: Trees, first: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the nodes and values of the trees from `first` on, which must have been fitted on these very columns."""
    nodes, schema = np.zeros(len(trees.feature), BINNED_NODE), plan.binning.schema
    nodes["column"], nodes["left"], nodes["missing_left"] = LEAF, trees.left, trees.missing_left
    is_wanted = np.arange(len(nodes)) >= trees.tree_starts[first]
    for feature, users in group_by_feature(np.where(is_wanted, trees.feature, LEAF)):
        nodes["column"][users] = plan.first_column(feature)
        if feature in plan.binning.thresholds:
            nodes["bin"][users] = np.searchsorted(plan.binning.thresholds[feature], trees.threshold[users]) + 1
    for splits, position, _ in _trace_to_columns(plan, trees, schema, range(first, trees.n_trees)):
        nodes["column"][splits.nodes], nodes["is_set"][splits.nodes] = position, True
        nodes["left_categories"][splits.nodes, : splits.sets.shape[1]] = splits.sets
    for start, stop in zip(trees.tree_starts[first:-1], trees.tree_starts[first + 1 :], strict=True):
        yield nodes[start:stop], trees.value[start:stop]


def with_whole_groupings(plan: FeaturePlan, trees: Trees, schema: Schema, rounds: range) -> Trees:
    """Give the trees of some rounds back the groups of the labels that an earlier model dropped.

    They then share their groupings with the trees that follow, as in a fit that was never broken off.
    """
    groupings: dict[int, bytes] = {}
    for splits in category_splits(trees, schema):
        if splits.grouping is not None:
            groupings |= dict.fromkeys(splits.nodes.tolist(), splits.grouping.tobytes())
    numbers = range(rounds.start * trees.trees_per_round, rounds.stop * trees.trees_per_round)
    for splits, _, whole in _trace_to_columns(plan, trees, schema, numbers):
        if splits.grouping is not None:
            groupings |= dict.fromkeys(splits.nodes.tolist(), whole.tobytes())
    grouping, stored_groupings = store_once(groupings, len(trees.feature))
    return dataclasses.replace(trees, grouping=grouping, groupings=stored_groupings)


def _trace_to_columns(
    plan: FeaturePlan, trees: Trees, schema: Schema, numbers: range
) -> Iterator[tuple[CategorySplits, int, np.ndarray]]:
    """Yield the splits by category of some trees, with their column and its grouping over the codes of `schema`."""
    tree_of_node = np.repeat(np.arange(trees.n_trees), np.diff(trees.tree_starts))
    for splits in category_splits(trees, schema):
        tree = tree_of_node[splits.nodes]
        is_untraced = (tree >= numbers.start) & (tree < numbers.stop)
        own_codes = codes_in(plan.binning.schema.non_numbers[splits.feature], schema.non_numbers[splits.feature])
        for position, column in plan.category_columns.items():
            for output, grouping in enumerate(column.groupings if column.feature == splits.feature else ()):
                is_traced = is_untraced & (tree % len(column.groupings) == output)
                if is_traced.any() and column.keeps_codes == (splits.grouping is None):
                    is_traced &= splits.hold_under(grouping[own_codes])
                    is_untraced &= ~is_traced
                    yield splits.only(is_traced), position, grouping[own_codes]
