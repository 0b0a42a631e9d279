"""SHAP values of one tree: by their definition, and leaf by leaf in polynomial time.

A tree is nested: a leaf is its value, and a split is a `ShapSplit`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ShapSplit:
    """`rule` is a threshold, or the codes that go left. `left_fraction` of the training rows went left."""

    feature: int
    rule: float | frozenset[int]
    missing_left: bool
    left_fraction: float
    left: ShapSplit | float
    right: ShapSplit | float

    def sends_left(self, row: Sequence[float]) -> bool:
        value = row[self.feature]
        if isinstance(self.rule, frozenset):
            return value in self.rule
        return self.missing_left if math.isnan(value) else value <= self.rule


def expectation(tree: ShapSplit | float, row: Sequence[float], known: Collection[int]) -> float:
    """The tree's mean value when only some of the row's features are known."""
    if not isinstance(tree, ShapSplit):
        return tree
    if tree.feature in known:
        return expectation(tree.left if tree.sends_left(row) else tree.right, row, known)
    left, right = expectation(tree.left, row, known), expectation(tree.right, row, known)
    return tree.left_fraction * left + (1 - tree.left_fraction) * right


def shap_by_enumeration(tree: ShapSplit | float, row: Sequence[float]) -> list[float]:
    """What learning each feature adds to the expectation, averaged over every set of features known before it."""
    features, values = range(len(row)), [0.0] * len(row)
    subsets = [frozenset(each) for size in range(len(row) + 1) for each in itertools.combinations(features, size)]
    worth = {known: expectation(tree, row, known) for known in subsets}
    for known in subsets:
        for feature in set(features) - known:
            values[feature] += _chance(len(known), len(row)) * (worth[known | {feature}] - worth[known])
    return values


def tree_shap(tree: ShapSplit | float, row: Sequence[float]) -> list[float]:
    """The same, from each leaf's own features, with the sets of one size taken together."""
    values = [0.0] * len(row)
    for value, path in _leaves(tree, row, {}):
        for feature, (fraction, follows) in path.items():
            # Entry k is the leaf's reach, summed over the ways to know k of the other features.
            by_size = [1.0]
            for if_unknown, if_known in (path[other] for other in path if other != feature):
                by_size = [if_unknown * a + if_known * b for a, b in zip([*by_size, 0], [0, *by_size], strict=True)]
            reach = sum(_chance(size, len(path)) * each for size, each in enumerate(by_size))
            values[feature] += value * (follows - fraction) * reach
    return values


def _chance(n_known: int, n_features: int) -> float:
    """That in a random order, the features before a given one are exactly a given set of `n_known`."""
    return 1 / (n_features * math.comb(n_features - 1, n_known))


def _leaves(
    tree: ShapSplit | float, row: Sequence[float], path: dict[int, tuple[float, bool]]
) -> Iterator[tuple[float, dict[int, tuple[float, bool]]]]:
    """Yield each leaf's value, and for each feature above it its branches' fraction and whether the row takes them."""
    if not isinstance(tree, ShapSplit):
        yield tree, path
        return
    (fraction, follows), goes_left = path.get(tree.feature, (1.0, True)), tree.sends_left(row)
    sides = (tree.left, tree.left_fraction, goes_left), (tree.right, 1 - tree.left_fraction, not goes_left)
    for child, part, taken in sides:
        yield from _leaves(child, row, path | {tree.feature: (fraction * part, follows and taken)})
