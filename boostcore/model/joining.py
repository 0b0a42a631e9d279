"""Appends trees that were trained on other data, and so know other categories."""

import dataclasses
from typing import Any

import numpy as np

from boostcore.limits import MAX_CATEGORIES
from boostcore.model.category_splits import category_splits, codes_in
from boostcore.model.trees import Trees, store_once
from boostcore.schema import Kind, Schema, category_order


def joint_schema(earlier: Schema, later: Schema) -> Schema:
    """Return the schema that has the categories of both."""
    same_names = earlier.names == later.names or not (earlier.named and later.named)
    if not same_names or _kinds(earlier) != _kinds(later):
        raise ValueError(
            f"To train on, X must have the model's columns, in the same order and of the same kinds: {earlier.names}."
        )
    non_numbers = dict(earlier.non_numbers)
    for position, old in earlier.non_numbers.items():
        if old.kind is not Kind.CATEGORY:
            continue
        categories = sorted({*old.categories, *later.non_numbers[position].categories}, key=category_order)
        if len(categories) > MAX_CATEGORIES:
            raise ValueError(f"Column {old.name!r} would have more than {MAX_CATEGORIES} categories in all.")
        non_numbers[position] = dataclasses.replace(old, categories=tuple(categories))
    return dataclasses.replace(earlier, non_numbers=non_numbers, offset=later.offset, dialect=None)


def _kinds(schema: Schema) -> tuple[int, dict[int, Kind]]:
    features = schema.non_numbers.items()
    return len(schema.names), {position: each.kind for position, each in features if each.kind is not Kind.NUMBER}


def join(parts: list[tuple[Trees, Schema]], schema: Schema) -> Trees:
    """Return the parts' trees in a row, from the first one's start, over the codes of `schema`."""
    sets: dict[int, bytes] = {}
    groupings: dict[int, bytes] = {}
    tree_starts = [0]
    for trees, own_schema in parts:
        for splits in category_splits(trees, own_schema):
            own_codes = codes_in(own_schema.non_numbers[splits.feature], schema.non_numbers[splits.feature])
            nodes, members = (tree_starts[-1] + splits.nodes).tolist(), splits.sets
            if splits.grouping is None:
                goes_left = np.unpackbits(members, axis=1, bitorder="little")[:, own_codes]
                members = np.packbits(goes_left, axis=1, bitorder="little")
            else:
                groupings |= dict.fromkeys(nodes, splits.grouping[own_codes].tobytes())
            sets.update(zip(nodes, map(bytes, members), strict=True))
        tree_starts += (tree_starts[-1] + trees.tree_starts[1:]).tolist()
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(trees, name) for trees, _ in parts]) for name in Trees.NODE_TYPES
    }
    arrays["category_set"], arrays["category_sets"] = store_once(sets, tree_starts[-1])
    arrays["grouping"], arrays["groupings"] = store_once(groupings, tree_starts[-1])
    return dataclasses.replace(parts[0][0], tree_starts=np.array(tree_starts), **arrays)
