"""Settles what each column of CSV files holds, from all of the cells, and reads it so.

The cells are read by `text_readings`, as a frame's text is. Arrow takes over wherever numbers are plain.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.data.text.notation import TextColumn, choose_notations, habits_of
from boostcore.data.text.numbers import Form
from boostcore.data.text.readings import MISSING_MARKS, Readings
from boostcore.data.text.survey import TextSurvey
from boostcore.schema import NOTATIONS, Feature, Kind, Notation, tidied

_MISSING_MARKS, _NO_TEXT = pa.array(MISSING_MARKS), pa.scalar(None, pa.string())
_INTEGER_FORMS = {Form.INTEGER, Form.POINT_ZERO}


class Wanted(Enum):
    """What a column is to be read as, where no model's feature says so. The first three leave some of that open."""

    ANY = "anything"
    TARGET = "a target"
    CATEGORIES = "categories"
    TEXT = "text"
    NUMBERS = "numbers"


@dataclass(frozen=True)
class ColumnType:
    """How to read one column of one file. Text has no `notation`, and that was `shown` only if the cells tell it."""

    arrow_type: pa.DataType
    notation: Notation | None = None
    unit: str = ""
    shown: Notation | None = None

    def read(self, cells: pa.Array) -> pa.Array:
        """Return null for each missing cell. A cell that has no such value is a ValueError."""
        if self.notation is None:
            # In text, NA may be Namibia and None a kind of garage.
            coded = cells.dictionary_encode()
            tidy = tidied if pa.types.is_dictionary(self.arrow_type) else str.strip
            labels = pa.array([tidy(cell) or None for cell in coded.dictionary.to_pylist()], pa.string())
            return labels.take(coded.indices).cast(self.arrow_type)
        cells = _without_missing(cells)
        if self.arrow_type == pa.int64():
            with contextlib.suppress(pa.ArrowInvalid):
                return cells.cast(pa.int64())
            return pc.replace_substring_regex(cells, r"^\+|[.,]0$", "").cast(pa.int64())
        if self.arrow_type == pa.float64() and (plain := _plain_numbers(cells, self.notation)) is not None:
            return plain
        coded = cells.dictionary_encode()
        values = Readings(coded.dictionary.to_pylist()).values[self.notation]
        if np.isnan(values).any():
            raise ValueError("a cell has no value")
        if pa.types.is_temporal(self.arrow_type):
            seconds, fraction = np.divmod(values, 1)
            values = seconds.astype(np.int64) * 10**6 + np.rint(fraction * 10**6).astype(np.int64)
        return pa.array(values).cast(self.arrow_type).take(coded.indices)


def choose_types(
    tables: Mapping[Any, Iterator[pa.Table]], wanted: Mapping[str, Wanted | Feature]
) -> dict[Any, dict[str, ColumnType]]:
    """Read through each file's tables, and return how to read each of its columns."""
    surveyed = [name for name, want in wanted.items() if not _is_text(want)]
    surveys = {file: _survey_file(of_file, surveyed) for file, of_file in tables.items()}
    arrow_types = {name: pa.string() for name in wanted}
    columns: dict[Any, dict[str, TextColumn]] = {file: {} for file in tables}
    for name in surveyed:
        want, whole = wanted[name], TextSurvey()
        for of_file in surveys.values():
            whole.absorb(of_file[name])
        kind = _find_kind(want, whole)
        arrow_types[name] = _arrow_type(kind, want, whole)
        for file in tables if kind is not Kind.CATEGORY else ():
            subject = f"Column {name!r} of {file.path}"
            _require(kind, want, surveys[file][name], subject)
            remembered = _remembered(want, file.usual_mark) if isinstance(want, Feature) else None
            columns[file][name] = TextColumn(subject, surveys[file][name], kind, remembered)
        if kind is Kind.NUMBER and (problem := whole.unit_problem()):
            raise ValueError(f"Column {name!r} holds numbers, but from file to file {problem}. Write them in one unit.")

    habits: dict[Notation | None, set[Notation]] = {}
    for file in tables:
        shown_by = [*columns[file].values()]
        if any(column.survey.conflicts for column in shown_by):
            shown_by += _unread_columns(file.first_cells(), surveyed)
        habits.setdefault(file.usual_mark, set()).update(habits_of(shown_by))
    types = {file: {name: ColumnType(arrow_type) for name, arrow_type in arrow_types.items()} for file in tables}
    for file, by_name in columns.items():
        chosen = choose_notations([*by_name.values()], file.usual_mark, [*habits[file.usual_mark]])
        for (name, column), shown in zip(by_name.items(), chosen, strict=True):
            types[file][name] = ColumnType(arrow_types[name], shown or column.possible[0], column.unit, shown)
    return types


def _remembered(feature: Feature, usual_mark: Notation | None) -> Notation | None:
    """A file that has changed its delimiter since training has probably changed its decimal mark with it."""
    has_changed = usual_mark is not None and feature.had_semicolons != (usual_mark is Notation.DECIMAL_COMMA)
    return (
        None if feature.kind is Kind.NUMBER and has_changed and feature.notation is not usual_mark else feature.notation
    )


def _unread_columns(first_cells: Mapping[str, list[str]], read: list[str]) -> Iterator[TextColumn]:
    """Columns that nobody asked for may still show how the file is written."""
    for name in first_cells.keys() - read:
        survey = TextSurvey.of(Readings(first_cells[name]), np.ones(len(first_cells[name]), int))
        if (kind := survey.infer_kind(integers_are_codes=False)) is not Kind.CATEGORY:
            yield TextColumn(name, survey, kind)


def _is_text(want: Wanted | Feature) -> bool:
    if isinstance(want, Feature):
        has_text = any(isinstance(label, str) for label in want.with_stand_ins)
        return has_text or (want.kind is Kind.CATEGORY and not want.with_stand_ins)
    return want is Wanted.TEXT


def _find_kind(want: Wanted | Feature, survey: TextSurvey) -> Kind:
    if isinstance(want, Feature) and want.was_empty:  # it may hold anything now
        return Kind.CATEGORY if survey.problem(want.kind) or survey.conflicts else want.kind
    if isinstance(want, Feature):
        return Kind.NUMBER if want.with_stand_ins else want.kind
    if want is Wanted.CATEGORIES:  # which stay numbers only where that loses nothing: 1.1 is not 1.10
        is_exact = _are_integers(survey) or survey.forms.keys() == {Form.BOOLEAN}
        return Kind.NUMBER if is_exact else Kind.CATEGORY
    return Kind.NUMBER if want is Wanted.NUMBERS or not survey.n_cells else survey.infer_kind(integers_are_codes=False)


def _arrow_type(kind: Kind, want: Wanted | Feature, survey: TextSurvey) -> pa.DataType:
    if kind is Kind.CATEGORY:
        return pa.dictionary(pa.int32(), pa.string()) if want is Wanted.ANY else pa.string()
    if kind is not Kind.NUMBER:
        return pa.timestamp("us") if kind is Kind.DATETIME else pa.duration("us")
    if survey.forms.keys() == {Form.BOOLEAN}:
        return pa.bool_()
    return pa.int64() if survey.n_cells and _are_integers(survey) else pa.float64()


def _are_integers(survey: TextSurvey) -> bool:
    return survey.forms.keys() <= _INTEGER_FORMS


def _require(kind: Kind, want: Wanted | Feature, survey: TextSurvey, subject: str) -> None:
    if problem := survey.problem(kind, want.unit if isinstance(want, Feature) else None):
        ways_out = {
            Wanted.ANY: ", or list the column as categorical",
            Wanted.TARGET: ", or choose a classification loss",
        }
        way_out = ways_out.get(want, "") if isinstance(want, Wanted) else ""
        raise ValueError(
            f"{subject} {'holds' if way_out else 'must hold'} {kind}, but {problem}. Mend or empty them{way_out}."
        )


def _survey_file(tables: Iterator[pa.Table], names: list[str]) -> dict[str, TextSurvey]:
    surveys, first_row = {name: TextSurvey() for name in names}, 1
    for table in tables:
        for name, survey in surveys.items():
            _add_cells(survey, _without_missing(table[name].combine_chunks()), first_row)
        first_row += len(table)
    return surveys


def _add_cells(survey: TextSurvey, cells: pa.Array, first_row: int) -> None:
    """A few cells mostly show that the numbers are plain, and in which notation. Arrow can then check the rest."""
    for n_cells in (2, 30, len(cells)):
        if cells.null_count == len(cells) or _add_if_plain(survey, cells):
            return
        coded = cells[:n_cells].dictionary_encode(null_encoding="encode")
        _, firsts, counts = np.unique(coded.indices.to_numpy(), return_index=True, return_counts=True)
        survey.absorb(TextSurvey.of(Readings(coded.dictionary.to_pylist()), counts, first_row + firsts))
        cells, first_row = cells[n_cells:], first_row + n_cells


def _add_if_plain(survey: TextSurvey, cells: pa.Array) -> bool:
    n_cells, marks = len(cells) - cells.null_count, survey.notations(Kind.NUMBER)
    if survey.n_read[Notation.DAY_FIRST] == survey.n_cells:  # months such as 01.2024 are plain numbers too
        return False
    if Form.FORMATTED in survey.forms and len(marks) == 1 and _plain_numbers(cells, marks[0]) is not None:
        survey.add_plain(n_cells, Form.FORMATTED, marks)
    elif Form.INTEGER in survey.forms and _are_plain_integers(cells):
        survey.add_plain(n_cells, Form.INTEGER, NOTATIONS[Kind.NUMBER])
    else:
        return False
    return True


def _without_missing(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, _MISSING_MARKS), _NO_TEXT, cells)


def _are_plain_integers(cells: pa.Array) -> bool:
    """Whether each is written as Arrow would write it, which 007 is not."""
    try:
        return cells.cast(pa.int64()).cast(pa.string()).equals(cells)
    except pa.ArrowInvalid:
        return False


def _plain_numbers(cells: pa.Array, mark: Notation) -> pa.Array | None:
    """Return the values, if no cell has a separator or a unit."""
    if mark is Notation.DECIMAL_COMMA:
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
