"""The ways in which values are spelt in text. Each spelling reads an array of cells, with null for what it cannot."""

import contextlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Spelling = Callable[[pa.Array], pa.Array]

_MISSING_MARKS = r"NA na N/A n/a #N/A <NA> NULL null Null None \N NaN nan NAN NaT ? - ."
_GROUP_MARKS = " '\u00a0\u202f\u2019"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NAMES = [*_MONTHS.split(), *(name[:3] for name in _MONTHS.split())]
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)? ?(?P<half>[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt|(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
_YEAR, _MONTH, _DAY, _BETWEEN = r"(?P<year>\d{4}|\d\d)", r"(?P<month>\d\d?|[a-z]{3,9})", r"(?P<day>\d\d?)", "[-/., ] ?"
_MICROSECONDS = 10**6


def trimmed(cells: pa.Array) -> pa.Array:
    """Return the cells without the space around them, and null for the empty ones."""
    cells = pc.utf8_trim_whitespace(cells)
    return _only(pc.not_equal(cells, ""), cells)


def without_missing_marks(cells: pa.Array) -> pa.Array:
    return _only(pc.invert(pc.is_in(cells, pa.array(_MISSING_MARKS.split()))), cells)


def text(cells: pa.Array) -> pa.Array:
    return cells


def booleans(cells: pa.Array) -> pa.Array:
    return pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"])).cast(pa.bool_())


def integers(cells: pa.Array) -> pa.Array:
    """Whole numbers of up to 19 digits that fit in 64 bits. pandas writes them as 7.0 if some are missing."""
    cells = _matching(cells, r"[+-]?\d{1,19}([.,]0)?")
    if pc.all(pc.ascii_is_decimal(cells), min_count=0).as_py() is False:
        cells = pc.replace_substring_regex(cells, r"^\+|[.,]0$", "")
    with contextlib.suppress(pa.ArrowInvalid):
        return cells.cast(pa.int64())
    return _only(pc.less(pc.abs(cells.cast(pa.float64())), 2.0**63), cells).cast(pa.int64())


def decimal_points(cells: pa.Array) -> pa.Array:
    with contextlib.suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    return _numbers(cells, ".", ",")


def decimal_commas(cells: pa.Array) -> pa.Array:
    return _numbers(cells, ",", ".")


def _numbers(cells: pa.Array, point: str, grouping: str) -> pa.Array:
    mark = f"[{grouping}{_GROUP_MARKS}]"
    # In India only the last group has three digits.
    whole = rf"(\d+|[1-9]\d{{0,2}}({mark}\d{{3}})+|[1-9]\d?({mark}\d\d)+{mark}\d{{3}})"
    number = rf"[+-]?(({whole}([{point}]\d*)?|[{point}]\d+)(e[+-]?\d+)?|inf(inity)?)"
    cells = _matching(pc.replace_substring(cells, "\u2212", "-"), number)
    return pc.replace_substring(pc.replace_substring_regex(cells, mark, ""), point, ".").cast(pa.float64())


def year_first(cells: pa.Array) -> pa.Array:
    return _moments(cells, rf"(?P<year>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}")


def day_first(cells: pa.Array) -> pa.Array:
    return _moments(cells, _DAY + _BETWEEN + _MONTH + _BETWEEN + _YEAR)


def month_first(cells: pa.Array) -> pa.Array:
    """Never with dots alone, which only those who put the day first write."""
    return _moments(cells, _MONTH + r"(?:[-/]|\.? )" + _DAY + _BETWEEN + _YEAR)


def times_of_day(cells: pa.Array) -> pa.Array:
    fields = pc.extract_regex(pc.ascii_lower(cells), f"^{_CLOCK}$")
    return pa.array(_since_midnight(fields), pa.duration("us"), mask=~_flags(fields.is_valid()))


def _moments(cells: pa.Array, date: str) -> pa.Array:
    """Dates, with or without a time. One that names no zone is in UTC."""
    # 1.2.10 is a version, where 01.02.10 is a date.
    cells = _only(pc.invert(pc.match_substring_regex(cells, r"^(\d\.\d+|\d+\.\d)\.\d\d$")), cells)
    fields = pc.extract_regex(pc.ascii_lower(cells), f"^{date}(?:(?:t|,? ){_CLOCK}{_ZONE})?$")
    if fields.null_count == len(fields):
        return pa.nulls(len(fields), pa.timestamp("us"))
    year, day = _number(fields, "year"), _number(fields, "day")
    named = pc.index_in(fields.field("month"), pa.array(_MONTH_NAMES))
    month = _number(fields, "month") + np.where(_flags(named.is_valid()), named.fill_null(0).to_numpy() % 12 + 1, 0)
    is_short = _flags(pc.equal(pc.binary_length(fields.field("year")), 2))
    year = year + is_short * np.where(year < 69, 2000, 1900)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    exists = _flags(fields.is_valid()) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    zone = (_number(fields, "zone_hours") * 60 + _number(fields, "zone_minutes")) * 60 * _MICROSECONDS
    since_midnight = _since_midnight(fields) + np.where(_flags(pc.equal(fields.field("sign"), "-")), zone, -zone)
    return pa.array(days.astype("datetime64[us]").view(np.int64) + since_midnight, pa.timestamp("us"), mask=~exists)


def _since_midnight(fields: pa.StructArray) -> np.ndarray:
    hour, half = _number(fields, "hour"), fields.field("half")
    hour = np.where(_flags(pc.equal(half, "")), hour, hour % 12 + 12 * _flags(pc.equal(half, "pm")))
    seconds = (hour * 60 + _number(fields, "minute")) * 60 + _number(fields, "second")
    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(fields.field("fraction"), 0, 6), 6, "0")
    return seconds * _MICROSECONDS + fraction.cast(pa.int64()).fill_null(0).to_numpy()


def _number(fields: pa.StructArray, name: str) -> np.ndarray:
    """A field that is absent is 0."""
    digits = fields.field(name)
    return _only(pc.ascii_is_decimal(digits), digits).cast(pa.int64()).fill_null(0).to_numpy()


def _flags(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return _only(pc.match_substring_regex(cells, f"^(?i:{pattern})$"), cells)


def _only(kept: pa.Array, cells: pa.Array) -> pa.Array:
    return cells if pc.all(kept, min_count=0).as_py() else pc.if_else(kept, cells, None)
