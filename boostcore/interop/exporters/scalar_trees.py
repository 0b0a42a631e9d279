"""Trees as ONNX and LightGBM both want them: one number a leaf, only summed, with splits and leaves numbered apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boostcore.model.trees import LEAF, Trees


@dataclass(frozen=True, eq=False)
class ScalarTree:
    """What one tree adds to one output. `splits` and `leaves` are nodes of the source `Trees`, the root first.

    A split's child, in `left` or `right`, is a position in `splits`, or else `~position` in `leaves`.
    """

    output: int
    splits: np.ndarray
    left: np.ndarray
    right: np.ndarray
    leaves: np.ndarray
    split_values: np.ndarray
    leaf_values: np.ndarray


def scalar_trees(trees: Trees) -> tuple[np.ndarray, list[ScalarTree]]:
    """Return the starting scores, and for each round a tree for each output, which add up to the raw scores."""
    if trees.pooling == "median":
        raise ValueError(
            "AdaBoost.R2 predicts the weighted median of its trees, which is not a sum and cannot be exported."
        )
    divisor = trees.n_trees // trees.trees_per_round if trees.pooling == "mean" else 1
    return trees.start / divisor, list(_split_by_output(trees, divisor))


def _split_by_output(trees: Trees, divisor: int) -> Iterator[ScalarTree]:
    left = trees.left + np.repeat(trees.tree_starts[:-1], np.diff(trees.tree_starts))
    # A shared tree is copied for every output. In a forest most branches are all 0 for most classes, and are cut.
    lowest, highest = _leaf_ranges(trees, left)
    numbers = np.empty(len(left), np.int64)
    for tree, (root, end) in enumerate(zip(trees.tree_starts[:-1], trees.tree_starts[1:], strict=True)):
        for column, varies in enumerate((lowest[root:end] < highest[root:end]).T):
            splits = root + np.flatnonzero(varies)
            reached = np.concatenate([[root], left[splits], left[splits] + 1])
            leaves = np.sort(reached[~varies[reached - root]])
            numbers[splits], numbers[leaves] = np.arange(len(splits)), ~np.arange(len(leaves))
            yield ScalarTree(
                output=tree % trees.trees_per_round + column,
                splits=splits,
                left=numbers[left[splits]],
                right=numbers[left[splits] + 1],
                leaves=leaves,
                split_values=trees.value[splits, column] / divisor,
                leaf_values=lowest[leaves, column] / divisor,
            )


def _leaf_ranges(trees: Trees, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest value of the leaves under each node."""
    levels, level = [], trees.tree_starts[:-1]
    while len(splits := level[trees.feature[level] != LEAF]):
        levels.append(splits)
        level = np.concatenate([left[splits], left[splits] + 1])
    lowest, highest = trees.value.copy(), trees.value.copy()
    for splits in reversed(levels):
        lowest[splits] = np.minimum(lowest[left[splits]], lowest[left[splits] + 1])
        highest[splits] = np.maximum(highest[left[splits]], highest[left[splits] + 1])
    return lowest, highest
