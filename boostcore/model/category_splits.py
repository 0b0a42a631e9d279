"""A model's splits by category, a batch at a time, for the code that reads or rewrites all of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boostcore.model.predict.block_compiler import group_by_feature
from boostcore.model.trees import GROUP_SET_BYTES, LEAF, NO_GROUPING, NO_SET, Trees, set_bytes
from boostcore.schema import MISSING_CODE, Schema


@dataclass(frozen=True, eq=False)
class CategorySplits:
    """The `nodes` that split one feature under one `grouping`, or None. `sets` has each one's bytes in a row."""

    feature: int
    nodes: np.ndarray
    grouping: np.ndarray | None
    sets: np.ndarray

    def only(self, is_chosen: np.ndarray) -> CategorySplits:
        return CategorySplits(self.feature, self.nodes[is_chosen], self.grouping, self.sets[is_chosen])

    def parted_from_missing(self) -> np.ndarray:
        """Return for each group, or code, whether any of the nodes sends it the other way from a missing value."""
        return np.unpackbits(np.bitwise_or.reduce(self._far_sides(), axis=0), bitorder="little") == 1

    def hold_under(self, whole: np.ndarray) -> np.ndarray:
        """Return whether each node sends every code the same way under `whole`, a grouping that knows more labels.

        A label that the model dropped is in the group of missing values, and its group in `whole` must go with them.
        """
        if self.grouping is None:
            return np.ones(len(self.nodes), bool)
        differs = whole != self.grouping
        if (self.grouping[differs] != self.grouping[MISSING_CODE]).any():
            return np.zeros(len(self.nodes), bool)
        groups_of_dropped = np.packbits(np.isin(np.arange(8 * GROUP_SET_BYTES), whole[differs]), bitorder="little")
        return np.asarray(~(self._far_sides() & groups_of_dropped).any(axis=1))

    def _far_sides(self) -> np.ndarray:
        """Return each node's set of what does not go with missing values."""
        missing = MISSING_CODE if self.grouping is None else int(self.grouping[MISSING_CODE])
        return np.where(self.sets[:, [missing // 8]] >> missing % 8 & 1, ~self.sets, self.sets)


def category_splits(trees: Trees, schema: Schema) -> Iterator[CategorySplits]:
    for feature, users in group_by_feature(np.where(trees.category_set == NO_SET, LEAF, trees.feature)):
        n_categories = len(schema.non_numbers[feature].categories)
        for offset in np.unique(trees.grouping[users]).tolist():
            nodes = users[trees.grouping[users] == offset]
            grouping = None if offset == NO_GROUPING else trees.groupings[offset:][: n_categories + 1]
            n_bytes = set_bytes(n_categories) if grouping is None else GROUP_SET_BYTES
            sets = np.lib.stride_tricks.sliding_window_view(trees.category_sets, n_bytes)[trees.category_set[nodes]]
            yield CategorySplits(feature, nodes, grouping, sets)
