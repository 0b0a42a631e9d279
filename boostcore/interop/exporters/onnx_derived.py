"""Derived features as ONNX operators. Each step rounds as in `derived/formulas.pyx`, so no row changes sides."""

import functools
from typing import Any

import numpy as np

from boostcore.derived.derivation import Derivation
from boostcore.derived.feature import DerivedFeature
from boostcore.derived.formulas import Operator, Part
from boostcore.derived.recipes import METHODS, Key
from boostcore.interop.exporters.onnx_graph import Graph
from boostcore.schema import Kind, Schema

_OPERATORS = {Operator.ADD: "Add", Operator.SUBTRACT: "Sub", Operator.MULTIPLY: "Mul", Operator.DIVIDE: "Div"}
_SECONDS_A_DAY, _FURTHEST_SECONDS = 86_400.0, 2.0**62
# The calendar repeats every 400 years. These days lie between 1 March of the year 0 and 1970.
_DAYS_AN_ERA, _DAYS_BEFORE_1970 = 146_097, 719_468
_NO_CELL = -1


def extended_matrix(graph: Graph, matrix: str, derivation: Derivation) -> str:
    """Return `matrix`, which has a column an input with categories as their codes, and then the derived features."""
    if not derivation.features:
        return matrix
    terms, columns = _TermWriter(graph, matrix, derivation.schema), [matrix]
    for feature in derivation.features:
        join = functools.partial(graph.apply, _OPERATORS[METHODS[feature.recipe.method].operator])
        joined = functools.reduce(join, map(terms.write, feature.recipe.keys, feature.thresholds, feature.tables))
        columns.append(joined if feature.cells is None else _cell_values(graph, joined, feature))
    return graph.apply("Concat", *columns, axis=1)


class _TermWriter:
    """An input is binned once, however many features read it."""

    def __init__(self, graph: Graph, matrix: str, schema: Schema) -> None:
        self._graph, self._matrix, self._schema = graph, matrix, schema
        self._readings: dict[tuple[int, Part, bytes], str] = {}

    def write(self, key: Key, thresholds: np.ndarray, table: np.ndarray) -> str:
        graph, way = self._graph, (key.feature, key.part, thresholds.tobytes())
        if way not in self._readings:
            self._readings[way] = self._read(key, thresholds)
        reading = self._readings[way]
        if len(table) == 0:
            return reading
        return graph.apply("Gather", table, reading if key.part == Part.PLACE else _place(graph, reading, len(table)))

    def _read(self, key: Key, thresholds: np.ndarray) -> str:
        graph = self._graph
        column = graph.apply("Gather", self._matrix, [key.feature], axis=1)
        if key.part != Part.PLACE:
            return _part_of_date(graph, column, key.part)
        if self._schema.features[key.feature].kind is Kind.CATEGORY:
            return graph.cast(column, np.int64)
        return _bins(graph, column, thresholds)


def _bins(graph: Graph, values: str, thresholds: np.ndarray) -> str:
    """A binary search. A missing value takes bin 0, and any other 1 + the number of thresholds below it."""
    n_steps = len(thresholds).bit_length()
    padded = np.full(2**n_steps, np.inf)
    padded[1 : len(thresholds) + 1] = thresholds
    by_rank = graph.constant(padded)
    n_below: Any = 0
    for step in reversed(range(n_steps)):
        further = graph.apply("Add", n_below, 2**step)
        is_below = graph.apply("Less", graph.apply("Gather", by_rank, further), values)
        n_below = graph.apply("Where", is_below, further, n_below)
    return graph.apply("Add", n_below, graph.cast(graph.apply("Not", graph.apply("IsNaN", values)), np.int64))


def _place(graph: Graph, part: str, n_places: int) -> str:
    """A part of a date is looked up at 1 more than its whole number, or at 0 if it is missing."""
    place = graph.apply("Add", part, 1.0)
    is_inside = graph.apply("And", graph.apply("Greater", place, 0.0), graph.apply("Less", place, float(n_places)))
    return graph.cast(graph.apply("Where", is_inside, place, 0.0), np.int64)


def _part_of_date(graph: Graph, seconds: str, part: Part) -> str:
    is_known = graph.apply("Less", graph.apply("Abs", seconds), _FURTHEST_SECONDS)
    known = graph.apply("Where", is_known, seconds, 0.0)
    return graph.apply("Where", is_known, _part_of_known_date(graph, known, part), np.nan)


def _part_of_known_date(graph: Graph, seconds: str, part: Part) -> str:
    add, subtract, times, over, modulo = (
        functools.partial(graph.apply, operator) for operator in ("Add", "Sub", "Mul", "Div", "Mod")
    )
    if part == Part.DAYS:
        return over(seconds, _SECONDS_A_DAY)
    days = graph.apply("Floor", over(seconds, _SECONDS_A_DAY))
    if part == Part.HOUR:
        return over(subtract(seconds, times(days, _SECONDS_A_DAY)), 3600.0)
    days = graph.cast(days, np.int64)
    if part == Part.WEEKDAY:
        return graph.cast(modulo(add(days, 3), 7), np.float64)  # 1970 began on a Thursday
    # Years are taken to start in March, so that a leap day comes last and the months' lengths repeat in fives.
    day = modulo(add(days, _DAYS_BEFORE_1970), _DAYS_AN_ERA)
    leap_days = add(subtract(over(day, 1460), over(day, 36_524)), over(day, 146_096))
    year = over(subtract(day, leap_days), 365)
    day = subtract(day, subtract(add(times(year, 365), over(year, 4)), over(year, 100)))
    month = over(add(times(day, 5), 2), 153)
    from_zero = subtract(day, over(add(times(month, 153), 2), 5)) if part == Part.DAY else modulo(add(month, 2), 12)
    return graph.cast(add(from_zero, 1), np.float64)


def _cell_values(graph: Graph, numbers: str, cross: DerivedFeature) -> str:
    assert cross.cells is not None
    # The operator needs a key, even for a cross without cells.
    places = graph.apply(
        "LabelEncoder",
        graph.cast(numbers, np.int64),
        keys_tensor=np.append(cross.cells, _NO_CELL),
        values_tensor=np.arange(len(cross.values), dtype=np.int64),
        default_tensor=np.array([len(cross.cells)], np.int64),
    )
    return graph.apply("Gather", cross.values, places)
