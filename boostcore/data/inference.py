"""Works out the schema of a training table."""

import numbers
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from boostcore.data.columns import Column, Numbers, as_levels, level_counts, plain_value
from boostcore.data.precision import LARGEST_EXACT_INTEGER, fits_float64, warn_if_merged
from boostcore.data.tables import SparseTable, Table
from boostcore.phrases import suggestion
from boostcore.schema import Category, Feature, Kind, Schema, category_order


def infer_schema(table: Table, categorical: frozenset[int], max_categories: int, offset: str | bool = False) -> Schema:
    """Give each column a kind. Those at the positions `categorical` hold categories, whatever their type."""
    if table.n_rows == 0:
        raise ValueError(f"X has no rows (shape=(0, {table.n_columns})), and training needs at least one.")
    if table.n_columns == 0:
        raise ValueError(f"X has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required.")
    names, non_numbers = table.all_names(), {}
    # A sparse matrix of numbers need not be read column by column, empty cells and all, to find numbers.
    only_numbers = isinstance(table, SparseTable) and fits_float64(table.canonical.data)
    for position in sorted(categorical) if only_numbers else range(table.n_columns):
        column, name = table.column(position), names[position]
        kind = Kind.CATEGORY if position in categorical else infer_kind(column, name)
        if kind is Kind.CATEGORY:
            non_numbers[position] = Feature(name, kind, most_frequent(count_categories(column), max_categories))
        elif kind is not Kind.NUMBER:
            non_numbers[position] = Feature(name, kind)
    return Schema(tuple(names), non_numbers, table.names is not None, offset)


def find_columns(names: Sequence[str], wanted: Iterable[Any] | None, parameter: str) -> frozenset[int]:
    """Return the positions of the columns given by names, by positions or by a boolean mask."""
    if isinstance(wanted, str) or not isinstance(wanted, Iterable | None):
        raise TypeError(f"{parameter} must be a list of column names or positions, such as [{wanted!r}].")
    items = [] if wanted is None else list(wanted)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"{parameter} is a mask of {len(items)} entries, but X has {len(names)} columns.")
        return frozenset(np.flatnonzero(items).tolist())
    position_of = {} if not items else {name: position for position, name in enumerate(names)}
    positions = set()
    for item in items:
        position = int(item) if isinstance(item, numbers.Integral) else -1
        position = position_of.get(item, -1) if isinstance(item, str) else position
        if not 0 <= position < len(names):
            hint = suggestion(item, names)
            raise ValueError(f"{parameter} lists {item!r}, which is not among the {len(names)} columns of X.{hint}")
        positions.add(position)
    return frozenset(positions)


def infer_kind(column: Column, name: str) -> Kind:
    if not isinstance(column, Numbers) and column.categorical:
        return Kind.CATEGORY
    warn_if_merged(column, f"Column {name!r}", "Subtract its smallest value, or list it in categorical_features.")
    if isinstance(column, Numbers):
        return column.kind
    examples = dict(plain_value(level) for level in column.levels if level is not None)
    if len(examples) > 1:
        mixture = " with ".join(f"{kind} ({value!r})" for kind, value in examples.items())
        raise ValueError(
            f"Column {name!r} mixes {mixture}. Convert it to one type, or list it in categorical_features."
        )
    return next(iter(examples), Kind.NUMBER)


def count_categories(column: Column) -> Counter[Category]:
    counts, levels = Counter[Category](), as_levels(column)
    for level, count in zip(levels.levels, level_counts(levels).tolist(), strict=True):
        if level is not None and count:
            counts[plain_value(level)[1]] += count
    return counts


def has_floats(counts: Counter[Category]) -> bool:
    return any(type(category) is float for category in counts)


def most_frequent(counts: Counter[Category], max_categories: int, floats_seen: bool = False) -> tuple[Category, ...]:
    """Beside floats, whole numbers become floats too, so that it does not matter whether 1 or 1.0 came first."""
    ordered = sorted(counts, key=category_order)
    kept = set(sorted(ordered, key=counts.__getitem__, reverse=True)[:max_categories])
    as_floats = floats_seen or has_floats(counts)
    return tuple(
        float(each) if as_floats and isinstance(each, int) and abs(each) <= LARGEST_EXACT_INTEGER else each
        for each in ordered
        if each in kept
    )
