"""What the importers share: a tree as another library keeps it, and the way from such trees to a `Model`."""

import codecs
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore.checks.messages import printable
from boostcore.checks.validators import require
from boostcore.limits import MAX_CATEGORIES, MAX_IMPORTED_BYTES, MAX_IMPORTED_SET_BYTES, require_at_most
from boostcore.losses.links import Link
from boostcore.model.model import Model
from boostcore.model.parts import ModelParts
from boostcore.model.predict.predictor import TreePredictor
from boostcore.model.trees import LEAF, Trees, set_bytes, store_once
from boostcore.schema import MISSING_CODE, Category, Dialect, Feature, Kind, Library, Schema


@dataclass(frozen=True)
class ForeignTree:
    """One entry a node, from the root at 0. A split comes before the splits below it, and a leaf's `left` is −1.

    The rules are ours: a number goes left if it is at most `threshold`. A split that is in `sets` sends left the
    categories with those numbers instead. `n_rows` is all 0 where the library's SHAP values go by `weight`.
    """

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    gain: np.ndarray
    n_rows: np.ndarray
    weight: np.ndarray
    sets: dict[int, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class ForeignModel:
    """Everything but the features. `start`, `pooling` and the order of the trees are as in `Trees`."""

    trees: Sequence[ForeignTree]
    start: np.ndarray
    link: Link
    classes: np.ndarray | None
    params: dict[str, Any]
    pooling: str = "sum"


@contextmanager
def importing(source: Any, library: str) -> Iterator[None]:
    """Turn whatever a malformed model makes the reading raise into one ValueError that names the source."""
    name = os.fspath(source) if is_path(source) else f"This {type(source).__name__}"
    try:
        with np.errstate(all="ignore"):  # What is not finite in the end is refused then.
            yield
    except ValueError as error:
        raise ValueError(
            f"{name} cannot be imported from {library}: {printable(str(error)[:300]).rstrip('.')}."
        ) from error
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{name} cannot be imported from {library}: it is malformed ({error!r:.300}).") from error


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def read_file(path: str | os.PathLike[str], opening: bytes, form: str) -> bytes:
    """Return all but a byte order mark. A large file of another kind is refused without being read."""
    with open(path, "rb") as file:
        require_at_most(os.fstat(file.fileno()).st_size, MAX_IMPORTED_BYTES, "bytes")
        if not file.peek().removeprefix(codecs.BOM_UTF8).lstrip().startswith(opening):
            raise ValueError(f"it is not {form}")
        return file.read().removeprefix(codecs.BOM_UTF8)


def dialect_schema(names: Sequence[str], named: bool, trees: Sequence[ForeignTree], dialect: Dialect) -> Schema:
    """Give each feature the kind that its splits need, and tell the dialect which features have any."""
    require(len(set(names)) == len(names) > 0 and all(isinstance(name, str) for name in names), "its features' names")
    ordered: set[int] = set()
    in_sets: dict[int, set[int]] = {}
    for tree in trees:
        by_threshold = tree.left != LEAF
        by_threshold[list(tree.sets)] = False
        ordered.update(tree.feature[by_threshold].tolist())
        for node, numbers in tree.sets.items():
            require_at_most(len(numbers), MAX_CATEGORIES, "categories in one set")
            in_sets.setdefault(int(tree.feature[node]), set()).update(numbers.tolist())
    used = tuple(sorted(ordered | set(in_sets)))
    require(all(0 <= position < len(names) for position in used), "a node's feature")

    features = [Feature(name) for name in names]
    for position in {*in_sets, *(dialect.labels.keys() - ordered)}:
        if position in ordered:
            raise ValueError(f"feature {names[position]!r} is split both as a number and as a category")
        categories: tuple[Category, ...] = dialect.labels.get(position, tuple(sorted(in_sets.get(position, ()))))
        if dialect.library is Library.XGBOOST:
            categories += (_stand_in(categories),)
        require_at_most(len(categories), MAX_CATEGORIES, f"categories in feature {names[position]!r}")
        features[position] = Feature(names[position], Kind.CATEGORY, categories)
    missing = {position: dialect.missing[position] for position in used if position in dialect.missing}
    dialect = dataclasses.replace(dialect, used=used, missing=missing)
    dialect.validate(tuple(features))
    return Schema.of(features, named, dialect=dialect)


def assemble(ensemble: ForeignModel, schema: Schema) -> Model:
    """Return the model, after the checks that a file of our own would get."""
    n_outputs, link, classes = len(ensemble.start), ensemble.link, ensemble.classes
    require(link.takes(n_outputs), "the number of classes")
    require(classes is None or classes.shape == (max(n_outputs, 2),), "the number of classes")
    require_at_most(
        sum(set_bytes(len(schema.features[tree.feature[n]].categories)) for tree in ensemble.trees for n in tree.sets),
        MAX_IMPORTED_SET_BYTES,
        "bytes in its sets of categories",
    )
    numbers = _category_numbers(schema)
    width = ensemble.trees[0].value.shape[1] if ensemble.trees else 1
    parts: list[Mapping[str, np.ndarray]] = []
    sets: dict[int, bytes] = {}
    tree_starts = [0]
    for tree in ensemble.trees:
        require(tree.value.shape[1] == width, "the number of values in a leaf")
        order = _our_order(tree)
        parts.append(_reordered(tree, order))
        for place, node in enumerate(order.tolist() if tree.sets else ()):
            if node in tree.sets:
                feature = schema.features[tree.feature[node]]
                codes = _codes(tree.sets[node], numbers[tree.feature[node]])
                sets[tree_starts[-1] + place] = _pack(codes, tree.missing_left[node], len(feature.categories))
        tree_starts.append(tree_starts[-1] + len(order))

    nodes: dict[str, Any] = {
        name: np.concatenate([part[name] for part in parts] or [np.empty((0, 1) if name == "value" else 0)])
        for name in Trees.NODE_TYPES
        if name not in ("category_set", "grouping")
    }
    require(((nodes["n_rows"] >= 0) & (nodes["n_rows"] < 2**63)).all(), "a node's count of rows")
    nodes["category_set"], category_sets = store_once(sets, tree_starts[-1])
    trees = Trees(ensemble.start, np.array(tree_starts), category_sets, pooling=ensemble.pooling, **nodes)
    trees.validate(schema)
    body = TreePredictor(trees, schema)
    return Model(ModelParts(schema=schema, body=body, link=link, classes=classes, params=ensemble.params, history={}))


def _stand_in(categories: tuple[Any, ...]) -> Category:
    """A category for XGBoost's "any other number", of the same type as the real ones and unlike them all."""
    if any(isinstance(category, str) for category in categories):
        name = "(other)"
        taken = set(categories)
        while name in taken:
            name = f"({name})"
        return name
    return min((0, *categories)) - 1


def _category_numbers(schema: Schema) -> dict[int, np.ndarray]:
    """Return, for each categorical feature, the ascending numbers by which the sets know its categories."""
    return {
        position: np.array(
            range(len(feature.categories)) if schema.dialect is None else schema.dialect.numbers(position, feature)
        )
        for position, feature in enumerate(schema.features)
        if feature.kind is Kind.CATEGORY
    }


def _our_order(tree: ForeignTree) -> np.ndarray:
    """List the root, and then the two children of each split in turn. Leaves that were pruned away drop out."""
    splits = np.flatnonzero(tree.left != LEAF)
    order = np.append(0, np.column_stack([tree.left[splits], tree.right[splits]]))
    require(order.min() >= 0 and order.max() < len(tree.left), "a node's children")
    n_parents = np.bincount(order, minlength=len(tree.left))
    require(n_parents.max() == 1 and n_parents[splits].all(), "a node's parent")
    return order


def _reordered(tree: ForeignTree, order: np.ndarray) -> dict[str, np.ndarray]:
    is_split = (tree.left != LEAF)[order]
    return {
        "feature": np.where(is_split, tree.feature[order], LEAF),
        # Split k, counted from 1, has its left child at 2k − 1.
        "left": np.where(is_split, 2 * np.cumsum(tree.left != LEAF)[order] - 1, 0),
        "threshold": np.where(is_split, tree.threshold[order], 0),
        "missing_left": is_split & (tree.missing_left[order] != 0),
        "value": tree.value[order],
        "gain": np.where(is_split, tree.gain[order], 0),
        "n_rows": tree.n_rows[order],
        "weight": tree.weight[order],
    }


def _codes(chosen: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    places = np.searchsorted(numbers, chosen)
    require((places < len(numbers)).all() and (numbers[places] == chosen).all(), "a set of categories")
    return places + 1


def _pack(codes: np.ndarray, missing_left: bool, n_categories: int) -> bytes:
    bits = np.zeros(n_categories + 1, np.uint8)
    bits[codes], bits[MISSING_CODE] = 1, missing_left
    return np.packbits(bits, bitorder="little").tobytes()
