"""Matches a table to a schema, and gives each feature as numbers: its values, or its categories' codes."""

import itertools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from boostcore.data.columns import Column, Numbers, as_levels, is_missing, level_counts, plain_value
from boostcore.data.dialects import DialectReader, needs_translating, respell, translate_ordinary_row
from boostcore.data.precision import as_float
from boostcore.data.tables import SparseTable, Table, read_table
from boostcore.phrases import listed
from boostcore.runtime.memory import contiguous
from boostcore.schema import MISSING_CODE, Feature, Kind, Schema

# A column of ids has millions of unseen values, and a change of spelling shows in the first few.
_MOST_UNSEEN_CHECKED = 1000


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
    if isinstance(column, Numbers) and feature.kind is not Kind.CATEGORY:
        if column.kind is not feature.kind and not np.isnan(column.values).all():
            raise _wrong_kind(feature, column.kind.value)
        return column.values
    column = as_levels(column)
    used = [level if count else None for level, count in zip(column.levels, level_counts(column), strict=True)]
    encoded = [encode_value(level, feature) for level in used]
    if feature.kind is Kind.CATEGORY:
        _warn_of_lookalike((level for level, code in zip(used, encoded, strict=True) if code == MISSING_CODE), feature)
        return column.spread(encoded, MISSING_CODE, np.uint16)
    return column.spread(encoded, np.nan, np.float64)


def encode_value(value: Any, feature: Feature) -> float:
    if is_missing(value):
        return MISSING_CODE if feature.kind is Kind.CATEGORY else np.nan
    kind, plain = plain_value(value)
    if feature.kind is not Kind.CATEGORY:
        if kind is not feature.kind:
            raise _wrong_kind(feature, repr(value))
        return plain if type(plain) is float else as_float(plain, f"Column {feature.name!r}")
    # 7 for "7" is a change of type, not a new category. Numbers sort before text, so the two ends tell the types.
    if feature.categories and all(
        isinstance(feature.categories[end], str) != isinstance(plain, str) for end in (0, -1)
    ):
        raise _wrong_kind(feature, f"{'the text' if isinstance(plain, str) else 'the number'} {plain!r}")
    return feature.codes.get(plain, MISSING_CODE)


def _warn_of_lookalike(unseen: Iterable[Any], feature: Feature) -> None:
    for text in itertools.islice(unseen, _MOST_UNSEEN_CHECKED):
        if isinstance(text, str) and (known := feature.lookalike(text)) is not None:
            warnings.warn(
                f"Column {feature.name!r} holds {str(text)!r}, which counts as missing, since the model only knows "
                f"{known!r}. If they are one category, give them the same case, spaces and Unicode form.",
                stacklevel=2,
            )
            return


def encode_row(row: Any, schema: Schema) -> np.ndarray:
    """Return one row's features as float64, from an array, a sequence, or a mapping of names to values."""
    given = row
    if type(row) is not np.ndarray or row.ndim != 1:
        row = _row_values(row, schema)
    if len(row) != len(schema.names):
        raise _wrong_shape(schema, (len(row),))
    if schema.dialect is not None:
        return _encode_in_dialect(row, schema, named=hasattr(given, "keys"))
    if type(row) is np.ndarray and row.dtype.kind in "biuf" and schema.all_numbers:
        return contiguous(row, np.float64)
    encoded = []
    for value, feature in zip(row, schema.features, strict=True):
        encoded.append(encode_value(value, feature))
        if feature.categories and encoded[-1] == MISSING_CODE:
            _warn_of_lookalike([value], feature)
    return np.array(encoded, np.float64)


def _encode_in_dialect(row: Any, schema: Schema, named: bool) -> np.ndarray:
    """A dialect's rules look at a row as a whole: whether it has names, and which of its values are labels."""
    is_array = type(row) is np.ndarray and row.dtype.kind in "iuf"
    if (encoded := translate_ordinary_row(row.tolist() if is_array else list(row), named, schema)) is not None:
        return encoded
    table = read_table({name: [value] for name, value in zip(schema.names, row, strict=True)} if named else [row])
    return np.concatenate([part.ravel() for part in encode_table(table, schema)], dtype=np.float64)


def _row_values(row: Any, schema: Schema) -> list[Any]:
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
    held = f"categories such as {feature.categories[0]!r}" if feature.categories else feature.kind.value
    return TypeError(f"Column {feature.name!r} held {held} in training, but now holds {found}. Convert it to match.")
