"""Matches a table to a schema, and gives each feature as numbers: its values, or its categories' codes."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from boostcore.checks.messages import listed
from boostcore.data.tables.columns import (
    Column,
    Levels,
    Numbers,
    as_levels,
    is_filled,
    is_missing,
    level_counts,
    plain_value,
)
from boostcore.data.tables.containers import SparseTable, Table, read_table
from boostcore.data.tables.dialects import DialectReader, needs_translating, respell, translate_ordinary_row
from boostcore.data.tables.precision import as_float
from boostcore.data.text.notation import TextColumn, choose_notations
from boostcore.data.text.readings import Readings
from boostcore.data.text.survey import TextSurvey
from boostcore.runtime.memory import contiguous
from boostcore.schema import MISSING_CODE, NOTATIONS, Feature, Kind, Schema


def match_columns(table: Table, schema: Schema) -> Sequence[int]:
    """Return where each feature is in the table: by name if both sides have names, and otherwise by position."""
    if schema.named and table.names is not None:
        position_of = respell({label: position for position, label in enumerate(table.labels)}, schema)
        _require_names(schema, position_of, "X")
        return [position_of[name] for name in schema.names]
    require_width(table, len(schema.names))
    return range(table.n_columns)


def require_width(table: Table, n_features: int, reader: str = "the model") -> None:
    if table.n_columns != n_features:
        raise ValueError(f"X has {table.n_columns} features, but {reader} is expecting {n_features} features as input.")


def encode_table(table: Table, schema: Schema) -> list[Any]:
    """Return arrays or CSC matrices whose columns, side by side, are the schema's features."""
    positions = match_columns(table, schema)
    if schema.dialect is not None and needs_translating(table, schema):
        return DialectReader(table, positions, schema, encode_column).parts()
    if schema.all_numbers and (arrays := table.plain_numbers(positions)) is not None:
        return arrays
    if schema.all_numbers and isinstance(table, SparseTable):
        return [table.by_column]
    parts = []
    for kind, run in itertools.groupby(zip(positions, schema.features, strict=True), lambda pair: pair[1].kind):
        pairs = list(run)
        if kind is Kind.NUMBER and isinstance(table, SparseTable):
            parts.append(table.by_column[:, pairs[0][0] : pairs[-1][0] + 1])
        else:
            parts += [encode_column(table.column(position), feature) for position, feature in pairs]
    return parts


def encode_column(column: Column, feature: Feature) -> np.ndarray:
    if feature.was_empty and not (isinstance(column, Numbers) and column.kind is feature.kind):
        column = _only_of_kind(column, feature.kind)
    if isinstance(column, Numbers) and feature.kind in NOTATIONS:
        if column.kind is not feature.kind and not np.isnan(column.values).all():
            raise _wrong_kind(feature, column.kind.value)
        return column.values
    column = as_levels(column)
    counts = level_counts(column)
    used = [level if count else None for level, count in zip(column.levels, counts.tolist(), strict=True)]
    if feature.kind is Kind.CATEGORY:
        return column.spread([_encode_label(level, feature) for level in used], MISSING_CODE, np.uint16)
    if feature.kind is Kind.ORDINAL or not any(isinstance(level, str) for level in used):
        return column.spread([encode_value(level, feature) for level in used], np.nan, np.float64)
    values = _read_text(column.readings, counts, feature)
    for place, level in enumerate(used):
        if not isinstance(level, str | None):
            values[place] = encode_value(level, feature)
    return np.append(values, np.nan)[column.positions]


def encode_value(value: Any, feature: Feature) -> float:
    if feature.kind is Kind.CATEGORY:
        return _encode_label(value, feature)
    if feature.kind is Kind.ORDINAL:
        code = _encode_label(value, feature)
        return np.nan if code == MISSING_CODE else code - 1
    if is_missing(value):
        return np.nan
    kind, plain = plain_value(value)
    if kind is feature.kind:
        return plain if type(plain) is float else as_float(plain, f"Column {feature.name!r}")
    if feature.was_empty:
        return np.nan
    if isinstance(value, str):
        return _read_text(Readings([value]), np.ones(1, int), feature)[0]
    raise _wrong_kind(feature, repr(value))


def _encode_label(value: Any, feature: Feature) -> int:
    if type(value) is str and value in feature.codes:
        return feature.codes[value]
    if is_missing(value):
        return MISSING_CODE
    label = plain_value(value)[1]
    code, labels = feature.code(label), feature.labels
    # 7 for "7" is a change of type, not a new category. Numbers sort before text, so the two ends tell the types.
    if code == MISSING_CODE and labels and is_filled(label):
        is_text = isinstance(label, str)
        if all(isinstance(known, str) != is_text for known in (labels[0], labels[-1], *feature.stand_ins)):
            raise _wrong_kind(feature, f"{'the text' if is_text else 'the number'} {label!r}")
    return code


def _read_text(readings: Readings, counts: np.ndarray, feature: Feature) -> np.ndarray:
    """Return the value of each cell, in the notation that the cells show, or else in that of training."""
    survey, subject = TextSurvey.of(readings, counts), f"Column {feature.name!r}"
    if problem := survey.problem(feature.kind, feature.unit):
        raise TypeError(f"{subject} held {feature.kind} in training, but now {problem}. Convert it to match.")
    column = TextColumn(subject, survey, feature.kind, feature.notation)
    (notation,) = choose_notations([column])
    return readings.values[notation or column.possible[0]].copy()


def _only_of_kind(column: Column, kind: Kind) -> Levels:
    """A model has learnt nothing from a column that was empty, so whatever it holds later is no mistake."""
    if isinstance(column, Numbers):
        return Levels(np.full(len(column.values), -1), [])
    levels = [level if level is not None and plain_value(level)[0] is kind else None for level in column.levels]
    return Levels(column.positions, levels)


def encode_row(row: Any, schema: Schema) -> np.ndarray:
    """Return one row's features as float64, from an array, a sequence, or a mapping of names to values."""
    given = row
    if type(row) is not np.ndarray or row.ndim != 1:
        row = row_values(row, schema)
    if len(row) != len(schema.names):
        raise _wrong_shape(schema, (len(row),))
    if schema.dialect is not None:
        return _encode_in_dialect(row, schema, named=hasattr(given, "keys"))
    if type(row) is np.ndarray and row.dtype.kind in "biuf" and schema.all_numbers:
        return contiguous(row, np.float64)
    return np.array([encode_value(value, feature) for value, feature in zip(row, schema.features, strict=True)], "f8")


def _encode_in_dialect(row: Any, schema: Schema, named: bool) -> np.ndarray:
    """A dialect's rules look at a row as a whole: whether it has names, and which of its values are labels."""
    is_array = type(row) is np.ndarray and row.dtype.kind in "iuf"
    if (encoded := translate_ordinary_row(row.tolist() if is_array else list(row), named, schema)) is not None:
        return encoded
    table = read_table({name: [value] for name, value in zip(schema.names, row, strict=True)} if named else [row])
    return np.concatenate([part.ravel() for part in encode_table(table, schema)], dtype=np.float64)


def row_values(row: Any, schema: Schema) -> list[Any]:
    """Return one row's cells in the order of the features."""
    if isinstance(row, np.void) and row.dtype.names and schema.named:
        row = {name: row[name] for name in row.dtype.names}
    if not isinstance(row, np.void) and (np.isscalar(row) or len(getattr(row, "shape", (1,))) != 1):
        raise _wrong_shape(schema, np.shape(row))
    if isinstance(row, Mapping) or (schema.named and hasattr(row, "keys")):
        row = respell(dict(row.items()), schema)
        _require_names(schema, row, "The row")
        return [row[name] for name in schema.names]
    if hasattr(row, "to_pylist"):  # Arrow's items are not Python's
        return row.to_pylist()
    return [None if value is np.ma.masked else value for value in row]


def _wrong_shape(schema: Schema, shape: tuple[int, ...]) -> ValueError:
    advice = " For a table, even of one row, use predict." * (len(shape) == 2)
    return ValueError(f"The row must be {len(schema.names)} values on one axis, not of shape {shape}.{advice}")


def _require_names(schema: Schema, present: Mapping[str, Any], holder: str) -> None:
    if absent := [name for name in schema.names if name not in present]:
        columns = f"column{'s' * (len(absent) > 1)} {listed(absent, 5)}"
        raise ValueError(f"{holder} is missing the {columns}, used in training.")


def _wrong_kind(feature: Feature, found: str) -> TypeError:
    held = f"categories such as {feature.labels[0]!r}" if feature.labels else feature.kind.value
    return TypeError(f"Column {feature.name!r} held {held} in training, but now holds {found}. Convert it to match.")
