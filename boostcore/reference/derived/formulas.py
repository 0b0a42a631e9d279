"""A derived feature's value for one row."""

import datetime
import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

PLACE, DAYS, HOUR, WEEKDAY, DAY, MONTH = range(6)
ADD, SUBTRACT, MULTIPLY, DIVIDE = range(4)
_FURTHEST = 2.0**62


class Term(NamedTuple):
    """Takes a `part` of the row's entry `source`, and looks that up in `table` unless it is empty."""

    source: int
    part: int
    table: Sequence[float]


def evaluate(operator: int, terms: Sequence[Term], row: Sequence[float]) -> float:
    return functools.reduce(functools.partial(_operate, operator), (_read(term, row) for term in terms))


def value_of_cell(number: float, by_cell: Mapping[int, float], otherwise: float) -> float:
    """The last step of a cross, whose terms add up to the number of a cell."""
    return by_cell.get(int(number), otherwise) if abs(number) < _FURTHEST else otherwise


def part_of_date(seconds: float, part: int) -> float:
    if not abs(seconds) < _FURTHEST:
        return math.nan
    if part == DAYS:
        return seconds / 86_400
    days = math.floor(seconds / 86_400)
    if part == HOUR:
        return (seconds - days * 86_400.0) / 3600
    # Python's dates end with the year 9999. But the calendar repeats, weekdays and all, after 400 years of these days.
    date = datetime.date(1970, 1, 1) + datetime.timedelta(days % 146_097)
    return {WEEKDAY: date.weekday(), DAY: date.day, MONTH: date.month}[part]


def _read(term: Term, row: Sequence[float]) -> float:
    value = row[term.source] if term.part == PLACE else part_of_date(row[term.source], term.part)
    if not term.table:
        return value
    # A table's first entry is for missing values, which bins and codes already number 0.
    place = value if term.part == PLACE else value + 1
    return term.table[int(place) if 0 <= place < len(term.table) else 0]


def _operate(operator: int, left: float, right: float) -> float:
    if operator == ADD:
        return left + right
    if operator == SUBTRACT:
        return left - right
    if operator == MULTIPLY:
        return left * right
    return left / right if right else left * math.copysign(math.inf, right)
