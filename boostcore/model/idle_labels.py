"""Drops the labels that a model has no use for, since they are the user's data, and may be names or addresses.

A label is *idle* if the model treats it exactly as one that it has never seen. Dropping it changes no prediction.
"""

import dataclasses
from collections.abc import Iterable, Mapping

import numpy as np

from boostcore.data.tables.precision import LARGEST_EXACT_INTEGER
from boostcore.limits import FEW_CATEGORIES
from boostcore.model.additive import Additive
from boostcore.model.category_splits import category_splits
from boostcore.model.joining import join
from boostcore.model.predict.predictor import TreePredictor
from boostcore.schema import Category, Feature, Kind, Schema, category_order, folded


def drop_idle_labels(body: TreePredictor | Additive, schema: Schema) -> tuple[TreePredictor | Additive, Schema]:
    if schema.dialect is not None:  # Another library knows a label by its place in the whole list.
        return body, schema
    needed = _needed_by_terms(body) if isinstance(body, Additive) else _needed_by_trees(body, schema)
    features = {position: _keeping(schema.non_numbers[position], is_needed) for position, is_needed in needed.items()}
    changed = {position: each for position, each in features.items() if each != schema.non_numbers[position]}
    if not changed:
        return body, schema
    lean = dataclasses.replace(schema, non_numbers=schema.non_numbers | changed)
    if isinstance(body, Additive):
        return _with_fewer_indicators(body, lean, changed), lean
    is_split = np.isin(body.trees.feature, list(changed)).any()
    trees = join([(body.trees, schema)], lean) if is_split else body.trees
    return TreePredictor(trees, lean, body.fingerprint, body.derivation.under(lean).features), lean


def _needed_by_trees(body: TreePredictor, schema: Schema) -> dict[int, np.ndarray]:
    """A split of a few categories keeps them all, so that a reader is told what lies on each side."""
    needed = {position: np.zeros(n_labels, bool) for position, n_labels in _label_counts(schema).items()}
    for feature, is_told_apart in body.derivation.needed_labels(body.trees.feature):
        needed[feature] |= is_told_apart | (len(is_told_apart) <= FEW_CATEGORIES)
    for splits in category_splits(body.trees, schema):
        is_needed, is_parted = needed[splits.feature], splits.parted_from_missing()
        if splits.grouping is not None:
            is_needed |= is_parted[splits.grouping[1:]]
        else:
            is_needed |= is_parted[1 : len(is_needed) + 1] | (len(is_needed) <= FEW_CATEGORIES)
    return needed


def _needed_by_terms(body: Additive) -> dict[int, np.ndarray]:
    """A few categories all stay, since their zeros are results, and each has its place in an estimator's `coef_`."""
    has_moved = np.zeros(body.expansion.n_columns, bool)
    has_moved[body.moved_columns] = True
    return {
        position: has_moved[body.expansion.columns_of(position)]
        for position, n_labels in _label_counts(body.expansion.schema).items()
        if n_labels > FEW_CATEGORIES
    }


def _label_counts(schema: Schema) -> dict[int, int]:
    features = schema.non_numbers.items()
    return {position: len(feature.categories) for position, feature in features if feature.kind is Kind.CATEGORY}


def _keeping(feature: Feature, is_needed: np.ndarray) -> Feature:
    """An idle label that looks like a needed one stays too, or prediction would take it for a slip in typing that."""
    if is_needed.all() and not feature.stand_ins:
        return feature
    likenesses = [_likeness(each) for each in feature.categories]
    needed = {likenesses[place] for place in np.flatnonzero(is_needed).tolist()}
    kept = tuple(each for each, likeness in zip(feature.categories, likenesses, strict=True) if likeness in needed)
    stand_ins = _stand_ins(feature.with_stand_ins) - _stand_ins(kept)
    return dataclasses.replace(feature, categories=kept, stand_ins=tuple(sorted(stand_ins, key=category_order)))


def _likeness(label: Category) -> Category:
    """Return what is left without spaces, case, Unicode form and the zeros in front of a code."""
    if not isinstance(label, str):
        return label
    text = folded(label)
    return text.lstrip("0") if text.isdecimal() else text


def _stand_ins(labels: Iterable[Category]) -> set[Category]:
    """Return a made-up label for each type among these that a reader of files or an export must tell apart."""

    def stand_in(label: Category) -> Category:
        if isinstance(label, str):
            return ""
        if isinstance(label, float):
            return 0 if label.is_integer() else 0.5
        if abs(label) <= LARGEST_EXACT_INTEGER:
            return 0
        return 2**62 if -(2**63) <= label < 2**63 else 2**64

    return set(map(stand_in, labels))


def _with_fewer_indicators(body: Additive, lean: Schema, changed: Mapping[int, Feature]) -> Additive:
    expansion, is_kept = body.expansion, np.ones(body.expansion.n_columns, bool)
    for position, feature in changed.items():
        is_kept[expansion.columns_of(position)] = [
            label in feature.codes for label in expansion.schema.non_numbers[position].categories
        ]
    return body.only_columns(dataclasses.replace(expansion, schema=lean), np.flatnonzero(is_kept))
