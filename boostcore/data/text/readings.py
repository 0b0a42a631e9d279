"""Every way in which some cells of text can be read. Frames and files both read their text here."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from boostcore.data.text.dates import NO_DATE, read_date, read_time
from boostcore.data.text.numbers import NO_NUMBER, Form, Number, read_number
from boostcore.schema import Notation

# What programs write for a missing number or date. Among labels they are labels: NA may be Namibia.
MISSING_MARKS = (
    *("", "?", "-", "--", "–", "\u2014", ".", "\\N"),
    *("NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT"),
    *("NULL", "null", "Null", "None"),
)
_MISSING = Number(math.nan, math.nan, Form.MISSING)
_INTEGERS = (Form.INTEGER, Form.POINT_ZERO)
_NUMBERED_DATE = re.compile(r"\d{8}|\d\d\.\d{4}")
_MAX_VALUE_LENGTH = 400  # the digits of the largest float, written out
_HAS_DIGIT = re.compile(r"\d")
_ORDER = (
    *(Notation.DECIMAL_POINT, Notation.DECIMAL_COMMA),
    *(Notation.DAY_FIRST, Notation.MONTH_FIRST, Notation.YEAR_FIRST, Notation.CLOCK),
)
_ROW = np.dtype([*((notation.value, "f8") for notation in _ORDER), ("short", "?"), ("form", "u1"), ("unit", "O")])


class Readings:
    """What each of some cells means under each notation. A cell that is None is missing.

    Attributes
    ----------
    values : for each notation, the cells' values, with NaN for those that it cannot read.
    forms, units : each cell's `Form`, and the unit written with its number.
    has_short_year : whether each cell is a date whose year has two digits.
    """

    def __init__(self, cells: Sequence[str | None]) -> None:
        self.cells = cells
        rows = np.fromiter(_read_cells(cells), _ROW, len(cells))
        self.values = {notation: rows[notation.value] for notation in _ORDER}
        self.forms, self.units, self.has_short_year = rows["form"], rows["unit"], rows["short"]


def _read_cells(cells: Sequence[str | None]) -> Iterable[tuple[object, ...]]:
    marks = frozenset(MISSING_MARKS)
    for cell in cells:
        text, number, date, time = (cell or "").strip(), _MISSING, NO_DATE, math.nan
        if len(text) > _MAX_VALUE_LENGTH:
            number = NO_NUMBER
        elif text not in marks:
            text = (text if text.isascii() else unicodedata.normalize("NFKC", text)).lower()
            number = read_number(text)
            if (
                number.form in _INTEGERS and not (cell or "").strip().isascii()
            ):  # Arrow reads only ASCII digits and signs
                number = number._replace(form=Form.OTHER_NUMBER)
            # 20240131 and 01.2024 may be dates too, and 31jan24 would pass for a number with a unit.
            if (number is NO_NUMBER or number.unit or _NUMBERED_DATE.fullmatch(text)) and _HAS_DIGIT.search(text):
                date, time = read_date(text), read_time(text)
        yield number.with_point, number.with_comma, *date[:3], time, date.has_short_year, number.form, number.unit
