"""Appends trees that were trained on other data, and so know other categories."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from boostcore.limits import MAX_CATEGORIES
from boostcore.model.trees import GROUP_SET_BYTES, NO_GROUPING, NO_SET, Trees, store_once
from boostcore.schema import MISSING_CODE, Schema, category_order


def joint_schema(earlier: Schema, later: Schema) -> Schema:
    """Return the schema that has the categories of both."""
    same_names = earlier.names == later.names or not (earlier.named and later.named)
    if not same_names or [each.kind for each in earlier.features] != [each.kind for each in later.features]:
        raise ValueError(
            f"To train on, X must have the model's columns, in the same order and of the same kinds: {earlier.names}."
        )
    features = tuple(
        dataclasses.replace(old, categories=tuple(sorted({*old.categories, *new.categories}, key=category_order)))
        for old, new in zip(earlier.features, later.features, strict=True)
    )
    for feature in features:
        if len(feature.categories) > MAX_CATEGORIES:
            raise ValueError(f"Column {feature.name!r} would have more than {MAX_CATEGORIES} categories in all.")
    return Schema.of(features, earlier.named, later.offset)


def join(parts: list[tuple[Trees, Schema]], schema: Schema) -> Trees:
    """Return the parts' trees in a row, from the first one's start, over a schema that has all of their categories."""
    sets: dict[int, bytes] = {}
    groupings: dict[int, bytes] = {}
    tree_starts = [0]
    for trees, own_schema in parts:
        for node, members, grouping in _splits_by_category(trees, own_schema, schema):
            sets[tree_starts[-1] + node] = members
            if grouping is not None:
                groupings[tree_starts[-1] + node] = grouping
        tree_starts += (tree_starts[-1] + trees.tree_starts[1:]).tolist()
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(trees, name) for trees, _ in parts]) for name in Trees.NODE_TYPES
    }
    arrays["category_set"], arrays["category_sets"] = store_once(sets, tree_starts[-1])
    arrays["grouping"], arrays["groupings"] = store_once(groupings, tree_starts[-1])
    return dataclasses.replace(parts[0][0], tree_starts=np.array(tree_starts), **arrays)


def _splits_by_category(trees: Trees, own_schema: Schema, schema: Schema) -> Iterator[tuple[int, bytes, bytes | None]]:
    """Yield each such node with its set and any grouping, restated over the codes of `schema`."""
    # A category that the trees do not know goes the way of a missing one.
    own_codes = [
        np.array([MISSING_CODE, *(own.codes.get(category, MISSING_CODE) for category in feature.categories)])
        for own, feature in zip(own_schema.features, schema.features, strict=True)
    ]

    @functools.cache
    def restated_grouping(feature: int, offset: int) -> bytes:
        return trees.groupings[offset + own_codes[feature]].tobytes()

    for node in np.flatnonzero(trees.category_set != NO_SET).tolist():
        feature, members = trees.feature[node], trees.category_sets[trees.category_set[node] :]
        if trees.grouping[node] == NO_GROUPING:
            goes_left = trees.codes_going_left(node, len(own_schema.features[feature].categories))
            yield node, np.packbits(goes_left[own_codes[feature]], bitorder="little").tobytes(), None
        else:
            yield node, members[:GROUP_SET_BYTES].tobytes(), restated_grouping(feature, trees.grouping[node])
