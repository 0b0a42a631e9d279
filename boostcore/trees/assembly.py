"""Restates trees over the learner's columns as a model's `Trees`, over the features' own values, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from boostcore.model.compilation import group_by_feature
from boostcore.model.routing import BINNED_NODE
from boostcore.model.trees import GROUP_SET_BYTES, LEAF, NO_GROUPING, Trees, set_bytes, store_once
from boostcore.schema import MISSING_CODE
from boostcore.trees.features import TreeFeatures
from boostcore.trees.tree import BinnedTree

# Row b is the set of the bins up to b.
_BINS_UP_TO = np.packbits(np.tri(8 * GROUP_SET_BYTES, dtype=bool), axis=1, bitorder="little")


def assemble(
    features: TreeFeatures,
    start: np.ndarray,
    trees: Sequence[BinnedTree],
    width: int = 1,
    first: int = 0,
    **pooling: Any,
) -> Trees:
    """The nodes have `width` values. The trees are numbered from `first`, and take the outputs' groupings in turn."""

    def joined(name: str) -> np.ndarray:
        return np.concatenate([np.empty(0), *(getattr(tree, name).ravel() for tree in trees)])

    sizes = [len(tree.nodes) for tree in trees]
    nodes = np.frombuffer(b"".join(tree.nodes.data for tree in trees), BINNED_NODE)
    tree_of_node = np.repeat(first + np.arange(len(trees)), sizes)
    threshold, missing_left = np.zeros(len(nodes)), nodes["missing_left"].copy()
    sets: dict[int, bytes] = {}
    groupings: dict[int, bytes] = {}
    for position, users in group_by_feature(nodes["column"]):
        if position not in features.category_columns:
            edges = np.append(features.binning.thresholds[position], np.inf)
            threshold[users] = edges[nodes["bin"][users] - 1]
            continue
        column = features.category_columns[position]
        members = nodes["members"][users] if column.is_set else _BINS_UP_TO[nodes["bin"][users]]
        outputs = tree_of_node[users] % len(column.groupings)
        missing_group = np.array([grouping[MISSING_CODE] for grouping in column.groupings])[outputs]
        missing_left[users] = members[np.arange(len(users)), missing_group // 8] >> missing_group % 8 & 1
        if column.keeps_codes:
            members = members[:, : set_bytes(column.n_bins - 1)]
        else:
            tables = [grouping.tobytes() for grouping in column.groupings]
            groupings.update(zip(users.tolist(), (tables[output] for output in outputs.tolist()), strict=True))
        sets.update(zip(users.tolist(), map(bytes, members), strict=True))
    if trees and trees[0].thresholds is not None:
        exact = joined("thresholds")
        threshold = np.where(np.isnan(exact) | (nodes["column"] == LEAF), threshold, exact)
    category_set, category_sets = store_once(sets, len(nodes))
    grouping, stored_groupings = store_once(groupings, len(nodes))
    return Trees(
        start=start,
        tree_starts=np.cumsum([0, *sizes]),
        category_sets=category_sets,
        groupings=stored_groupings,
        feature=np.append(features.feature_of, LEAF)[nodes["column"]],
        left=nodes["left"],
        threshold=threshold,
        missing_left=missing_left,
        category_set=category_set,
        grouping=grouping,
        value=joined("values").reshape(len(nodes), width),
        gain=joined("gains"),
        n_rows=joined("n_rows"),
        weight=joined("weights"),
        **pooling,
    )


def disassemble(features: TreeFeatures, trees: Trees, first: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the nodes and values of the trees from `first` on, which must have been fitted on these very columns."""
    nodes = np.zeros(len(trees.feature), BINNED_NODE)
    nodes["column"], nodes["left"], nodes["missing_left"] = trees.feature, trees.left, trees.missing_left
    tree_of_node = np.repeat(np.arange(trees.n_trees), np.diff(trees.tree_starts))
    for feature, users in group_by_feature(np.where(tree_of_node >= first, trees.feature, LEAF)):
        if feature in features.binning.thresholds:
            nodes["bin"][users] = np.searchsorted(features.binning.thresholds[feature], trees.threshold[users]) + 1
    for position, column in features.category_columns.items():
        for output, grouping in enumerate(column.groupings):
            users = np.flatnonzero((trees.feature == column.feature) & (tree_of_node % len(column.groupings) == output))
            if column.keeps_codes:
                users, n_bytes = users[trees.grouping[users] == NO_GROUPING], set_bytes(column.n_bins - 1)
            else:
                users, n_bytes = users[_have_grouping(trees, users, grouping)], GROUP_SET_BYTES
            places = trees.category_set[users, None] + np.arange(n_bytes)
            nodes["column"][users], nodes["is_set"][users], nodes["members"][users] = position, True, 0
            nodes["members"][users, :n_bytes] = trees.category_sets[places]
    for start, stop in zip(trees.tree_starts[first:-1], trees.tree_starts[first + 1 :], strict=True):
        yield nodes[start:stop], trees.value[start:stop]


def _have_grouping(trees: Trees, nodes: np.ndarray, grouping: np.ndarray) -> np.ndarray:
    offsets = set(trees.grouping[nodes].tolist()) - {NO_GROUPING}
    matching = [offset for offset in offsets if np.array_equal(trees.groupings[offset:][: len(grouping)], grouping)]
    return np.isin(trees.grouping[nodes], matching)
