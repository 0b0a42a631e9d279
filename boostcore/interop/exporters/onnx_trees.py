"""Trees as ONNX's `TreeEnsemble` operator."""

from typing import Any

import numpy as np

from boostcore.interop.exporters.onnx_graph import Graph
from boostcore.interop.exporters.scalar_trees import ScalarTree, scalar_trees
from boostcore.model.trees import NO_SET, Trees
from boostcore.schema import Kind, Schema

_AT_MOST, _ABOVE, _AMONG = 0, 3, 6
# A file is one protocol buffer, which ends at 2 GiB. A split with its leaf, and a category, take at most these.
_MAX_BYTES, _SPLIT_BYTES, _CATEGORY_BYTES = 2**31 - 2**26, 48, 8


def tree_scores(graph: Graph, matrix: str, trees: Trees, schema: Schema) -> str:
    """Return the raw scores of `matrix`, which has a column a feature, with categories as their codes."""
    start, scalars = scalar_trees(trees)
    # The operator needs a split in every tree, and at least one tree.
    for tree in scalars:
        if len(tree.splits) == 0:
            start[tree.output] += tree.leaf_values[0]
    scalars = [tree for tree in scalars if len(tree.splits)]
    if not scalars:
        n_rows = graph.apply("Shape", matrix, end=1)
        return graph.apply("Expand", start, graph.apply("Concat", n_rows, [len(start)], axis=0))

    if not schema.all_numbers:
        # onnxruntime tests small sets with a bit mask, which has no place for 0, so codes count from 1.
        matrix = graph.apply("Add", matrix, [float(feature.kind is Kind.CATEGORY) for feature in schema.features])
    sums = graph.apply(
        "TreeEnsemble",
        matrix,
        n_targets=len(start),
        leaf_targetids=np.repeat([tree.output for tree in scalars], [len(tree.leaves) for tree in scalars]).tolist(),
        leaf_weights=np.concatenate([tree.leaf_values for tree in scalars]),
        **_split_attributes(scalars, trees, schema),
    )
    return graph.apply("Add", sums, start)


def _split_attributes(scalars: list[ScalarTree], trees: Trees, schema: Schema) -> dict[str, Any]:
    splits = np.concatenate([tree.splits for tree in scalars])
    roots, left, right = _joined_children(scalars)
    by_set = trees.category_set[splits] != NO_SET
    sets = _smaller_sides(trees, schema, splits[by_set])
    if _SPLIT_BYTES * len(splits) + _CATEGORY_BYTES * sum(len(codes) for codes, _ in sets) > _MAX_BYTES:
        raise ValueError("The model would pass ONNX's limit of 2 GiB. Use fewer rounds, leaves or max_categories.")
    # NaN fails both comparisons, so the choice of one steers it. ONNX has a flag for that, but onnxruntime merges
    # branches that differ only in the flag.
    swapped = trees.missing_left[splits] == 1
    swapped[by_set] = [is_right for _, is_right in sets]
    modes = np.select([by_set, swapped], [_AMONG, _ABOVE], _AT_MOST).astype(np.uint8)
    if_true, if_false = np.where(swapped, right, left), np.where(swapped, left, right)
    # Runtimes read the sets in the order of the splits or depth first, so those must be the same.
    order = _depth_first(roots, if_true, if_false)
    listed = [sets[number][0] for number in (np.cumsum(by_set) - 1)[order][by_set[order]]]
    renumbered = np.argsort(order)
    if_true, if_false = if_true[order], if_false[order]
    return {
        "tree_roots": renumbered[roots].tolist(),
        "nodes_featureids": trees.feature[splits[order]].tolist(),
        "nodes_modes": modes[order],
        "nodes_splits": trees.threshold[splits[order]],
        "nodes_truenodeids": _positions(if_true, renumbered),
        "nodes_trueleafs": (if_true < 0).astype(int).tolist(),
        "nodes_falsenodeids": _positions(if_false, renumbered),
        "nodes_falseleafs": (if_false < 0).astype(int).tolist(),
        **({"membership_values": np.concatenate(listed) + 1} if listed else {}),
    }


def _joined_children(scalars: list[ScalarTree]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the roots and the left and right children, with the splits and leaves numbered through all the trees."""
    n_splits = np.array([len(tree.splits) for tree in scalars])
    roots = np.cumsum(n_splits) - n_splits
    # Each tree has one leaf more than it has splits.
    splits_before, leaves_before = np.repeat(roots, n_splits), np.repeat(roots + np.arange(len(roots)), n_splits)
    children = np.hstack([(tree.left, tree.right) for tree in scalars])
    left, right = np.where(children < 0, children - leaves_before, children + splits_before)
    return roots, left, right


def _depth_first(roots: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    order, pending, children = [], roots[::-1].tolist(), np.column_stack([second, first]).tolist()
    while pending:
        if (split := pending.pop()) >= 0:
            order.append(split)
            pending += children[split]
    return np.array(order)


def _positions(children: np.ndarray, renumbered: np.ndarray) -> list[int]:
    """Return where each child is among the leaves, or among the renumbered splits."""
    return np.where(children < 0, ~children, renumbered[np.maximum(children, 0)]).tolist()


def _smaller_sides(trees: Trees, schema: Schema, nodes: np.ndarray) -> list[tuple[np.ndarray, bool]]:
    """Return, for each split, the codes on its side with fewer, ended by NaN, and whether that side is the right."""
    keys = list(
        zip(*(each[nodes].tolist() for each in (trees.feature, trees.grouping, trees.category_set)), strict=True)
    )
    sides = {}
    for key, node in dict(zip(keys, nodes, strict=True)).items():
        goes_left = trees.codes_going_left(node, len(schema.features[trees.feature[node]].categories))
        is_right = bool(goes_left.mean() > 0.5)
        # A set may not be empty, so it then holds a code that never occurs.
        codes = np.flatnonzero(goes_left != is_right).tolist() or [len(goes_left)]
        sides[key] = np.array([*codes, np.nan]), is_right
    return [sides[key] for key in keys]
