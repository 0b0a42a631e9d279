"""Settles what each column of CSV files holds, and how each file spells it, from all of the cells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

import pyarrow as pa
import pyarrow.compute as pc

from boostcore.data import spellings as spelt
from boostcore.data.csv_file import CsvFile, MixedLineEnds
from boostcore.data.csv_layout import DELIMITERS
from boostcore.data.spellings import Spelling
from boostcore.schema import Feature, Kind


class Wanted(Enum):
    """What a column is to be read as. The first three leave some of that to its cells."""

    ANY = "anything"
    TARGET = "a target"
    CATEGORIES = "categories"
    TEXT = "text"
    NUMBERS = "numbers"
    DATES = "dates"
    DURATIONS = "times of day"

    @classmethod
    def for_feature(cls, feature: Feature) -> Wanted:
        """Return what a model's feature held in training."""
        if feature.kind is not Kind.CATEGORY:
            return {Kind.NUMBER: cls.NUMBERS, Kind.DATETIME: cls.DATES, Kind.DURATION: cls.DURATIONS}[feature.kind]
        is_text = {isinstance(category, str) for category in feature.with_stand_ins}
        return cls.NUMBERS if is_text == {False} else cls.TEXT


_SPELLINGS: dict[Wanted, list[Spelling]] = {
    Wanted.NUMBERS: [spelt.integers, spelt.decimal_points, spelt.decimal_commas, spelt.booleans],
    Wanted.DATES: [spelt.year_first, spelt.day_first, spelt.month_first],
    Wanted.DURATIONS: [spelt.times_of_day],
}
# Pairs that can read one cell as two values, with a cell that shows it and what to do.
_RIVALS = {
    (spelt.decimal_points, spelt.decimal_commas): (
        r"\d[.,]\d{3}",
        "has either a decimal mark or a thousands separator. Write the numbers with a decimal point and no separators",
    ),
    (spelt.day_first, spelt.month_first): (r"^\d", "has either the day or the month first. Write dates as 2024-12-31"),
}
_CODE = r"^(0\d+|\d{20,})$"
_FRACTION = r"^[+-]?\d*[.,]\d*[1-9]\d*$"
_AMOUNT = r"^[-+(]?(\p{Sc} ?-?\d[\d.,\s]*|\d[\d.,\s]*\x{a0}?[%\p{Sc}])\)?$"
_N_EXAMPLES = 3


class Survey:
    """How many of the cells of one column in one file each spelling can read."""

    def __init__(self, wanted: Wanted) -> None:
        if wanted is Wanted.TEXT:
            self._tried: list[Spelling] = []
        elif wanted is Wanted.CATEGORIES:
            self._tried = [spelt.integers, spelt.booleans]
        else:
            self._tried = _SPELLINGS.get(wanted) or [spelling for some in _SPELLINGS.values() for spelling in some]
        self._is_open = wanted not in _SPELLINGS
        self.n_cells, self.n_amounts = 0, 0
        self.n_read: Counter[Spelling] = Counter()
        self.unread: dict[Spelling, dict[str, int]] = {spelling: {} for spelling in self._tried}
        self.examples: dict[str, str] = {}

    def add(self, cells: pa.Array, first_row: int) -> None:
        if not self._tried:
            return
        cells = spelt.without_missing_marks(spelt.trimmed(cells))
        n_cells = len(cells) - cells.null_count
        self.n_cells += n_cells
        n_read: dict[Spelling, int] = {}
        for spelling in self._tried:
            if self._is_ruled_out(spelling, n_read, n_cells):
                continue
            values = spelling(cells)
            n_read[spelling] = len(values) - values.null_count
            if n_read[spelling] < n_cells and len(self.unread[spelling]) < _N_EXAMPLES:
                rows = pc.indices_nonzero(pc.and_(values.is_null(), cells.is_valid()))[:_N_EXAMPLES]
                for row in rows.to_pylist():
                    self.unread[spelling].setdefault(cells[row].as_py(), first_row + row)
        self.n_read.update(n_read)
        if self._is_open:
            for pattern in (_CODE, _FRACTION):
                if not {pattern, _FRACTION} & self.examples.keys():
                    self._note_example(pattern, cells)
            if n_read.get(spelt.decimal_points, 0) < n_cells:
                self.n_amounts += self._note_example(_AMOUNT, cells)
        for pair, (pattern, _) in _RIVALS.items():
            if all(map(self.reads, pair)) and not self.reads(spelt.integers):
                self._note_example(pattern, cells)

    def reads(self, spelling: Spelling) -> bool:
        return self.n_read[spelling] == self.n_cells

    def _is_ruled_out(self, spelling: Spelling, n_read: Mapping[Spelling, int], n_cells: int) -> bool:
        """Whether a spelling can no longer matter, and is not worth its time."""
        n_earlier = self.n_cells - n_cells
        if spelling is spelt.decimal_points:
            return False
        if n_read.get(spelt.decimal_points) == n_cells and spelling is not spelt.decimal_commas:
            return True
        return self.n_read[spelling] < n_earlier / 2

    def _note_example(self, pattern: str, cells: pa.Array) -> int:
        matches = cells.filter(pc.match_substring_regex(cells, pattern))
        if len(matches):
            self.examples.setdefault(pattern, matches[0].as_py())
        return len(matches)


@dataclass(frozen=True)
class FileSpellings:
    """How one file spells each of its columns."""

    path: str
    of_column: Mapping[str, Spelling]

    def read(self, table: pa.Table) -> pa.Table:
        return pa.table({name: self._read(table[name].combine_chunks(), name) for name in table.column_names})

    def _read(self, cells: pa.Array, name: str) -> pa.Array:
        spelling, cells = self.of_column[name], spelt.trimmed(cells)
        # In text, NA may be Namibia and None a kind of garage.
        cells = cells if spelling is spelt.text else spelt.without_missing_marks(cells)
        values = spelling(cells)
        if values.null_count != cells.null_count:
            raise ValueError(f"Column {name!r} of {self.path} changed while it was being read.")
        return values


def choose_spellings(
    files: Sequence[CsvFile], wanted: Mapping[str, Wanted], tables: Callable[[CsvFile, list[str]], Iterator[pa.Table]]
) -> dict[CsvFile, FileSpellings]:
    surveys = {}
    for file in files:
        try:
            surveys[file] = _survey(tables(file, list(wanted)), wanted)
        except MixedLineEnds:
            file.unify_line_ends()
            surveys[file] = _survey(tables(file, list(wanted)), wanted)
    possible: dict[CsvFile, dict[str, list[Spelling]]] = {file: {} for file in files}
    for name in wanted:
        of_file = {file.path: surveys[file][name] for file in files}
        allowed = _allowed_spellings(name, wanted[name], of_file)
        for file in files:
            possible[file][name] = [each for each in allowed if each is spelt.text or surveys[file][name].reads(each)]

    # A column that can be read in only one way shows its file's habit, which settles those that can be read in two.
    habits = {file: {some[0] for some in possible[file].values() if len(some) == 1} for file in files}
    alike = {mark: set().union(*(habits[file] for file in files if file.delimiter == mark)) for mark in DELIMITERS}
    chosen: dict[CsvFile, dict[str, Spelling]] = {file: {} for file in files}
    for file in files:
        evidence = [habits[file], alike[file.delimiter]]
        usual: set[Spelling] = set() if file.delimiter == ";" else {spelt.decimal_points}
        for name, some in possible[file].items():
            chosen[file][name] = _settle(file, name, some, surveys[file][name], evidence, usual)
    return {file: FileSpellings(file.path, chosen[file]) for file in files}


def _survey(tables: Iterator[pa.Table], wanted: Mapping[str, Wanted]) -> dict[str, Survey]:
    surveys, first_row = {name: Survey(kind) for name, kind in wanted.items()}, 1
    for table in tables:
        # A few rows first, which rule most spellings out cheaply.
        for part in (table[:1000], table[1000:]) if first_row == 1 else (table,):
            for name, survey in surveys.items():
                survey.add(part[name].combine_chunks(), first_row)
            first_row += len(part)
    return surveys


def _allowed_spellings(name: str, wanted: Wanted, surveys: Mapping[str, Survey]) -> list[Spelling]:
    """Return the spellings of what the column holds. Each file is wholly in at least one of them."""
    # Beside 2.5, 007 is a padded number.
    found = {pattern for survey in surveys.values() for pattern in survey.examples}
    has_codes = _CODE in found and _FRACTION not in found
    if wanted is Wanted.TEXT or (wanted is Wanted.CATEGORIES and _CODE in found):
        return [spelt.text]
    if wanted is Wanted.CATEGORIES:
        exact = [each for each in (spelt.integers, spelt.booleans) if all(one.reads(each) for one in surveys.values())]
        return [exact[0] if exact else spelt.text]

    def n_read(kind: Wanted) -> int:
        return sum(max(survey.n_read[each] for each in _SPELLINGS[kind]) for survey in surveys.values())

    kind = wanted if wanted in _SPELLINGS else max(_SPELLINGS, key=n_read)
    n_cells = sum(survey.n_cells for survey in surveys.values())
    advice = "Mend or empty them" + (", or list the column as categorical" if wanted is Wanted.ANY else "")
    advice += ", or choose a classification loss" * (wanted is Wanted.TARGET)
    if wanted not in _SPELLINGS:
        if sum(survey.n_amounts for survey in surveys.values()) > n_cells / 2:
            path, amount = next((path, one.examples[_AMOUNT]) for path, one in surveys.items() if one.n_amounts)
            advice = advice.replace("Mend or empty them", "Write plain numbers")
            raise ValueError(f"Column {name!r} of {path} holds numbers with a unit, such as {amount!r}. {advice}.")
        if has_codes or (n_cells and n_read(kind) <= n_cells / 2):
            return [spelt.text]
    for path, survey in surveys.items():
        best = max(_SPELLINGS[kind], key=survey.n_read.__getitem__)
        if not survey.reads(best):
            shown = ", ".join(f"{cell[:40]!r} in row {row:,}" for cell, row in [*survey.unread[best].items()][:3])
            raise ValueError(
                f"Column {name!r} of {path} {'must hold' if kind is wanted else 'holds'} {kind.value}, but has other "
                f"cells: {shown}. {advice}."
            )
    if kind is Wanted.NUMBERS and n_cells and all(survey.reads(spelt.integers) for survey in surveys.values()):
        return [spelt.integers]
    return [spelling for spelling in _SPELLINGS[kind] if spelling is not spelt.integers]


def _settle(
    file: CsvFile,
    name: str,
    possible: list[Spelling],
    survey: Survey,
    habits: list[set[Spelling]],
    usual: set[Spelling],
) -> Spelling:
    for pair, (pattern, doubt) in _RIVALS.items():
        if set(pair) <= set(possible) and pattern in survey.examples:
            example = survey.examples[pattern]
            shown = [habit.intersection(pair) for habit in [*habits, usual if "." in example else set()]]
            if len(first := next(filter(None, shown), set())) == 1:
                return first.pop()
            raise ValueError(f"Column {name!r} of {file.path} is ambiguous: {example!r} {doubt}.")
    return possible[0]
