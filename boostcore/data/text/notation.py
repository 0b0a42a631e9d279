"""Chooses the notation of each column of text in a table, from its own cells, its neighbours' and a model's memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from boostcore.data.text.survey import TextSurvey
from boostcore.schema import NOTATIONS, Kind, Notation

_POINT, _COMMA = NOTATIONS[Kind.NUMBER]
_DOUBTS = {
    (_POINT, _COMMA): (
        "has either a decimal mark or a thousands separator. Write the numbers with a decimal point and no separators"
    ),
    (Notation.DAY_FIRST, Notation.MONTH_FIRST): "has either the day or the month first. Write dates as 2024-12-31",
    (Notation.DAY_FIRST, Notation.YEAR_FIRST): "has either the day or the year first. Write dates as 2024-12-31",
    (Notation.MONTH_FIRST, Notation.YEAR_FIRST): "has either the month or the year first. Write dates as 2024-12-31",
}


@dataclass(frozen=True)
class TextColumn:
    """A column whose cells are all of one kind. `subject` names it in errors, and a model may have `remembered` it."""

    subject: str
    survey: TextSurvey
    kind: Kind
    remembered: Notation | None = None

    @property
    def unit(self) -> str:
        return self.survey.unit if self.kind is Kind.NUMBER else ""

    @property
    def possible(self) -> list[Notation]:
        return self.survey.notations(self.kind, self.remembered)


def habits_of(columns: Sequence[TextColumn]) -> set[Notation]:
    """Return the notations that some column shows beyond doubt."""
    return {possible[0] for column in columns if len(possible := column.possible) == 1}


def choose_notations(
    columns: Sequence[TextColumn], usual_mark: Notation | None = None, habits_elsewhere: Sequence[Notation] = ()
) -> list[Notation | None]:
    """Return each column's notation, or None where nothing shows it and it makes no difference.

    `usual_mark` is the decimal mark that goes with a file's delimiter. `habits_elsewhere` are those of like files.
    """
    habits = habits_of(columns)
    # A model's memory is of no use for a table that was plainly written another way.
    changed = {each.kind for each in columns if each.remembered is not None and each.remembered not in each.possible}
    chosen = []
    for column in columns:
        memory = set() if column.remembered is None or column.kind in changed else {column.remembered}
        chosen.append(_choose(column, [memory, habits, {*habits_elsewhere}], usual_mark))
    return chosen


def _choose(column: TextColumn, evidence: list[set[Notation]], usual_mark: Notation | None) -> Notation | None:
    possible = column.possible
    for shown in evidence:
        if len(narrowed := [notation for notation in possible if notation in shown]) == 1:
            possible = narrowed
    doubts = [pair for pair in column.survey.conflicts if set(pair) <= set(possible)]
    if doubts and usual_mark is not _COMMA and _are_decimal_points_likely(column):
        possible, doubts = [_POINT], []
    if doubts:
        raise ValueError(f"{column.subject} is ambiguous: {column.survey.conflicts[doubts[0]]!r} {_DOUBTS[doubts[0]]}.")
    if (cell := column.survey.doubtful_year(possible[0])) is not None:
        raise ValueError(f"{column.subject} is ambiguous: {cell!r} does not tell its century. Write years in full.")
    return possible[0] if len(possible) == 1 else None


def _are_decimal_points_likely(column: TextColumn) -> bool:
    if column.kind is not Kind.NUMBER:
        return False
    return "," not in column.survey.conflicts[_POINT, _COMMA] or column.survey.commas_look_like_separators
