"""Restates a model's trees over columns of bytes, for the block predictor."""

import numpy as np

from boostcore.data.binning.binner import MAX_BINS, Binner
from boostcore.model.predict.block_predictor import BlockPredictor
from boostcore.model.predict.routing import BINNED_NODE
from boostcore.model.trees import GROUP_SET_BYTES, LEAF, NO_GROUPING, NO_SET, Trees, set_bytes
from boostcore.schema import Schema

_THRESHOLDS_PER_COLUMN = MAX_BINS - 1
# Row j is the set of bytes that have bit j.
_BYTES_WITH_BIT = np.packbits(np.arange(256) >> np.arange(8)[:, None] & 1, axis=1, bitorder="little")


def compile_block_predictor(trees: Trees, schema: Schema) -> BlockPredictor:
    nodes, sources, rules = restate_over_bytes(trees, schema)
    return BlockPredictor(Binner(sources, rules), nodes, trees.tree_starts.astype(np.intp), trees.value)


def restate_over_bytes(trees: Trees, schema: Schema) -> tuple[np.ndarray, list[int], list[np.ndarray]]:
    """Return binned nodes, and for each of their columns its feature and the rule that makes its bins."""
    nodes = np.zeros(len(trees.feature), BINNED_NODE)
    nodes["column"], nodes["left"], nodes["missing_left"] = LEAF, trees.left, trees.missing_left
    sources: list[int] = []
    rules: list[np.ndarray] = []
    for feature, users in group_by_feature(trees.feature):
        n_categories = len(schema.non_numbers[feature].categories) if feature in schema.non_numbers else 0
        for grouping in np.unique(trees.grouping[users]).tolist():
            alike = users[trees.grouping[users] == grouping]
            if grouping != NO_GROUPING:
                columns, new_rules = _restate_groups(trees, nodes, alike, n_categories)
            elif trees.category_set[alike[0]] != NO_SET:
                columns, new_rules = _restate_sets(trees, nodes, alike, n_categories)
            else:
                columns, new_rules = _restate_thresholds(trees, nodes, alike)
            nodes["column"][alike] = len(rules) + columns
            sources += [feature] * len(new_rules)
            rules += new_rules
    return nodes, sources, rules


def group_by_feature(features: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Return each feature that some node splits on, with the numbers of those nodes."""
    splits = np.flatnonzero(features != LEAF)
    # NumPy sorts narrow integers by radix, which is several times faster.
    split_on = features[splits].astype(np.min_scalar_type(features.max(initial=0)))
    counts = np.bincount(split_on)
    used = np.flatnonzero(counts)
    groups = np.split(splits[np.argsort(split_on, kind="stable")], np.cumsum(counts[used]))[:-1]
    return list(zip(used.tolist(), groups, strict=True))


def _restate_thresholds(trees: Trees, nodes: np.ndarray, users: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """A feature with more thresholds than one byte can tell apart takes several columns."""
    thresholds, ranks = np.unique(trees.threshold[users], return_inverse=True)
    columns, places = np.divmod(ranks, _THRESHOLDS_PER_COLUMN)
    nodes["bin"][users] = places + 1
    return columns, np.split(thresholds, range(_THRESHOLDS_PER_COLUMN, len(thresholds), _THRESHOLDS_PER_COLUMN))


def _restate_groups(
    trees: Trees, nodes: np.ndarray, users: np.ndarray, n_categories: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The groups of the nodes' one grouping are the bins."""
    nodes["is_set"][users] = True
    nodes["left_categories"][users] = trees.category_sets[trees.category_set[users, None] + np.arange(GROUP_SET_BYTES)]
    return np.zeros_like(users), [trees.groupings[trees.grouping[users[0]] :][: n_categories + 1]]


def _restate_sets(
    trees: Trees, nodes: np.ndarray, users: np.ndarray, n_categories: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Codes that fit in a byte are their own bins. For more, a column's byte tells membership of eight sets."""
    offsets, ranks = np.unique(trees.category_set[users], return_inverse=True)
    sets = trees.category_sets[offsets[:, None] + np.arange(set_bytes(n_categories))]
    nodes["is_set"][users] = True
    if n_categories <= MAX_BINS:
        nodes["left_categories"][users, : sets.shape[1]] = sets[ranks]
        return np.zeros_like(ranks), [np.arange(n_categories + 1, dtype=np.uint8)]
    columns, bits = np.divmod(ranks, 8)
    nodes["left_categories"][users] = _BYTES_WITH_BIT[bits]
    return columns, list(np.packbits(np.unpackbits(sets, axis=1, bitorder="little"), axis=0, bitorder="little"))
