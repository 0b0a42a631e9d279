"""Offsets: known parts of the raw score, such as the log of an exposure."""

from typing import Any

import numpy as np

from boostcore.data.tables.columns import read_array
from boostcore.data.tables.containers import Table, as_array
from boostcore.data.tables.targets import column_numbers
from boostcore.runtime.memory import contiguous
from boostcore.schema import Schema


def read_offsets(offset: Any, table: Table) -> np.ndarray:
    """Return a number, a vector, a matrix with a column an output, or a named column, shaped (1 or outputs, rows)."""
    if isinstance(offset, str):
        if offset not in (table.names or ()):
            raise ValueError(f"X has no column {offset!r} to take the offset from.")
        return np.array([column_numbers(table.column(table.all_names().index(offset)), f"The offset {offset!r}")])
    array = as_array(offset)
    array = np.broadcast_to(array, table.n_rows) if array.ndim == 0 else array
    if array.ndim > 2 or len(array) != table.n_rows:
        raise ValueError(f"X has {table.n_rows} rows but offset has the shape {array.shape}: their lengths must match.")
    columns = [array] if array.ndim == 1 else array.T
    return np.array([column_numbers(read_array(column, "offset"), "offset") for column in columns])


def offset_or_column(offset: Any, source: str | bool) -> Any:
    """Return the offset that was given, or else the name of the column that the schema's `offset` remembers."""
    return source if offset is None and isinstance(source, str) else offset


def require_finite(offsets: np.ndarray) -> np.ndarray:
    if not np.isfinite(offsets).all():
        raise ValueError("The offset is NaN or infinite in some rows. If it is the log of a zero exposure, drop them.")
    return contiguous(offsets)


def offsets_to_predict_with(offset: Any, table: Table, schema: Schema, n_outputs: int) -> np.ndarray | None:
    """Return what to add to the raw scores. An imported model takes an offset as its library would."""
    source, dialect = schema.offset, schema.dialect
    if offset is None and source in (table.names or ()):
        offset = source
    if offset is None and source is not False:
        wanted = "offset=..." if source is True else f"X with the column {source!r}"
        raise ValueError(f"The model was trained with an offset. Pass {wanted}, or offset=0 for rates.")
    offsets = None if offset is None else require_finite(read_offsets(offset, table))
    if offsets is not None and len(offsets) not in (1, n_outputs):
        raise ValueError(f"offset has {len(offsets)} columns, but the model has {n_outputs} scores a row.")
    if offsets is not None and dialect is not None:
        return dialect.offset_scale * offsets - np.array(dialect.base_score or [0.0])[:, None]
    return offsets
