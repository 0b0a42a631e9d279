"""Reads the columns of pandas, polars and Arrow frames, through narwhals."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from boostcore.data.columns import Column, Levels, is_missing, read_array, with_missing


def as_frame(container: Any) -> nw.DataFrame[Any] | None:
    """Wrap a frame, or return None for anything else."""
    frame = nw.from_native(container, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X is a lazy {type(container).__name__}. Collect it into a frame first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def as_series(container: Any) -> nw.Series[Any] | None:
    """Wrap a series, or return None for anything else."""
    series = nw.from_native(container, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def read_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum, nw.String):
        return _read_levels(series, categorical=dtype != nw.String)
    if dtype.is_nested():
        raise TypeError(f"Column {name!r} holds {dtype} values. Give each of their parts a column of its own.")
    if dtype.is_integer() and series.null_count():
        # Not through floats, which would merge large integers before anyone could warn of it.
        return with_missing(read_array(series.fill_null(0).to_numpy(), name), series.is_null().to_numpy())
    return read_array(series.to_numpy(), name)


def _read_levels(series: nw.Series[Any], categorical: bool) -> Levels:
    if series.implementation.is_pandas_like():
        # Many times faster than the general way, which narwhals does with a join in pandas.
        positions, distinct = series.to_native().factorize()
        return Levels(positions, [None if is_missing(level) else level for level in distinct.tolist()], categorical)
    native = series.to_native()
    if series.implementation.is_pyarrow() and categorical:
        # An Arrow dictionary may hold any type, and differs from chunk to chunk.
        series = nw.from_native(native.cast(native.type.value_type), series_only=True)
    levels = series.drop_nulls().unique().to_list()
    if not levels:
        return Levels(np.full(len(series), -1), levels, categorical)
    positions = series.replace_strict(levels, range(len(levels)), return_dtype=nw.Int32).fill_null(-1).to_numpy()
    return Levels(positions, [None if is_missing(level) else level for level in levels], categorical)
