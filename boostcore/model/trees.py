"""Trees as flat arrays, one entry a node: the form in which a model keeps and saves them."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from boostcore.runtime.memory import read_only
from boostcore.schema import Kind, Schema
from boostcore.validators import require

LEAF = -1
NO_SET = -1


@dataclass(frozen=True, eq=False)
class Trees:
    """The raw score is `start` plus, from every tree, the value of the leaf that the row reaches.

    Tree t has the nodes from `tree_starts[t]` to `tree_starts[t + 1]`, numbered from 0. A node's children come
    after it, and the right one is `left + 1`. A number goes left if it is at most `threshold`, and a missing one if
    `missing_left`. A category goes left if its code's bit is set, in the bytes of `category_sets` from `category_set`.
    Such a node's `threshold` is the last bin that went left in training, which only resuming needs.

    `value` has a row for each node. With one column, the trees of a round take the outputs in turn.

    That sum is the `pooling` "sum". Under "mean" it is divided by the number of rounds. Under "median" the score is
    instead the median of the leaves' values, weighted by `tree_weights`.
    """

    start: np.ndarray
    tree_starts: np.ndarray
    category_sets: np.ndarray
    feature: np.ndarray
    left: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    category_set: np.ndarray
    value: np.ndarray
    gain: np.ndarray
    n_rows: np.ndarray
    weight: np.ndarray
    pooling: str = "sum"
    tree_weights: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))

    NODE_TYPES: ClassVar = {
        "feature": np.int32,
        "left": np.int32,
        "threshold": np.float64,
        "missing_left": np.uint8,
        "category_set": np.int32,
        "value": np.float64,
        "gain": np.float64,
        "n_rows": np.int64,
        "weight": np.float64,
    }
    TYPES: ClassVar = {
        "start": np.float64,
        "tree_starts": np.int64,
        "category_sets": np.uint8,
        "tree_weights": np.float64,
    } | NODE_TYPES

    def __post_init__(self) -> None:
        for name, dtype in self.TYPES.items():
            object.__setattr__(self, name, read_only(np.ascontiguousarray(getattr(self, name), dtype)))

    @property
    def n_trees(self) -> int:
        return len(self.tree_starts) - 1

    @property
    def trees_per_round(self) -> int:
        return len(self.start) // self.value.shape[1]

    def first_rounds(self, n_rounds: int) -> Trees:
        tree_starts = self.tree_starts[: n_rounds * self.trees_per_round + 1]
        nodes = {name: getattr(self, name)[: tree_starts[-1]] for name in self.NODE_TYPES}
        # Sets are stored in the order of their first use.
        later = self.category_set[tree_starts[-1] :]
        unused = later[later > nodes["category_set"].max(initial=NO_SET)]
        category_sets = self.category_sets[: unused.min(initial=len(self.category_sets))]
        return dataclasses.replace(
            self,
            tree_starts=tree_starts,
            category_sets=category_sets,
            tree_weights=self.tree_weights[:n_rounds],
            **nodes,
        )

    def validate(self, schema: Schema) -> None:
        """Raise ValueError unless the unchecked loops that predict can follow every node safely."""
        n_nodes = len(self.feature)
        require(all(getattr(self, name).ndim == 1 + (name == "value") for name in self.TYPES), "an array's axes")
        require(all(len(getattr(self, name)) == n_nodes for name in self.NODE_TYPES), "the node arrays' lengths")
        require(len(self.start) > 0 and self.value.shape[1] in (1, len(self.start)), "the number of outputs")
        # Not even a sum over the trees may overflow.
        largest = np.finfo(float).max / (len(self.tree_starts) + 1)
        require(all((np.abs(each) < largest).all() for each in (self.start, self.value)), "a leaf's value")
        starts, sizes = self.tree_starts, np.diff(self.tree_starts)
        in_range = len(starts) > 0 and starts[0] == 0 and starts.min() == 0 and starts[-1] == starts.max() == n_nodes
        require(in_range and (sizes > 0).all() and self.n_trees % self.trees_per_round == 0, "the trees' sizes")
        require(((self.feature >= LEAF) & (self.feature < len(schema.names))).all(), "a node's feature")
        require(self.pooling == "sum" or (self.pooling in ("mean", "median") and self.n_trees > 0), "the pooling")
        n_weights = self.n_trees if self.pooling == "median" else 0
        weighted = len(self.tree_weights) == n_weights and (self.tree_weights >= 0).all()
        require(weighted and (n_weights == 0 or len(self.start) == 1), "the trees' weights")

        splits = np.flatnonzero(self.feature != LEAF)
        tree = np.repeat(np.arange(self.n_trees), sizes)[splits]
        left = starts[tree] + self.left[splits]
        require(((left > splits) & (left + 1 < starts[tree + 1])).all(), "a node's children")
        n_parents = np.bincount(np.concatenate([left, left + 1, starts[:-1]]), minlength=n_nodes)
        require((n_parents == 1).all(), "a node's parent")

        n_bytes = np.array([set_bytes(len(f.categories)) * (f.kind is Kind.CATEGORY) for f in schema.features])
        needed, offset = n_bytes[self.feature[splits]], self.category_set[splits]
        inside = (offset >= 0) & (offset + needed <= len(self.category_sets))
        require(np.where(needed > 0, inside, offset == NO_SET).all(), "a set of categories")
        require((self.category_set[self.feature == LEAF] == NO_SET).all(), "a leaf's set of categories")
        # Sets that overlapped could unpack to thousands of times the file's size.
        spans = np.unique(np.column_stack([offset, offset + needed])[needed > 0], axis=0)
        require(((spans[1:, 0] == spans[:-1, 0]) | (spans[1:, 0] >= spans[:-1, 1])).all(), "the sets of categories")
        require(not np.isnan(self.threshold[splits]).any() and (self.missing_left <= 1).all(), "a threshold")


def set_bytes(n_categories: int) -> int:
    """The length of a set: a bit for each category, and one for the missing code."""
    return n_categories // 8 + 1


def store_once(sets: dict[int, bytes], n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's offset, and the distinct sets in the order of their first use."""
    offsets, offset_of, stored = np.full(n_nodes, NO_SET), dict[bytes, int](), bytearray()
    for node in sorted(sets):
        if sets[node] not in offset_of:
            offset_of[sets[node]] = len(stored)
            stored += sets[node]
        offsets[node] = offset_of[sets[node]]
    return offsets, np.frombuffer(stored, np.uint8)
