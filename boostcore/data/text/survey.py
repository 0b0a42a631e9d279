"""Settles from all of a column's cells whether its text holds numbers, dates or categories, and in which notation."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from boostcore.data.text.dates import DOUBTFUL_YEARS
from boostcore.data.text.numbers import Form, is_known, may_be_left_out
from boostcore.data.text.readings import Readings
from boostcore.schema import NOTATIONS, Kind, Notation

# So few different cells lose little by being categories, so a doubt about their units need not stop a fit.
FEW_CELLS = 32
_N_EXAMPLES = 3
_SEASON = re.compile(r"\d{4}[-/]\d\d")
_RIVALS = [pair for notations in NOTATIONS.values() for pair in itertools.combinations(notations, 2)]


class TextSurvey:
    """What the cells of one column show. They may be added in any order and in any batches.

    Attributes
    ----------
    n_cells, n_read : how many cells are not missing, and how many of them each notation can read.
    forms, units : how many cells have each form, and how many numbers have each unit, or "" for none.
    conflicts : for two notations, a cell that they read as two values.
    """

    def __init__(self) -> None:
        self.n_cells = 0
        self.n_read, self.forms, self.units = Counter[Notation](), Counter[Form](), Counter[str]()
        self.conflicts: dict[tuple[Notation, Notation], str] = {}
        self._unread: dict[Notation, dict[str, int | None]] = {notation: {} for notation in Notation}
        self._with_unit: dict[str, str] = {}
        self._distinct: set[str] = set()
        # For each order of a date's fields, the years that were written with two digits, each with a cell.
        self._short_years: dict[Notation, dict[int, str]] = {notation: {} for notation in NOTATIONS[Kind.DATETIME]}
        self._has_padded_fraction = False
        self._clocks: dict[str, str] = {}  # a time of each shape that has been seen

    @classmethod
    def of(cls, readings: Readings, counts: np.ndarray, first_rows: np.ndarray | None = None) -> TextSurvey:
        """Survey different cells, each of which stands in `counts` rows. `first_rows` are for errors to show."""
        survey, cells = cls(), readings.cells
        counts = np.where(readings.forms == Form.MISSING, 0, counts)
        present = np.flatnonzero(counts)
        survey.n_cells = int(counts.sum())
        survey._distinct = {str(cells[place]) for place in present[: FEW_CELLS + 1]}
        by_form = np.bincount(readings.forms, counts).astype(int).tolist()
        survey.forms = Counter({Form(form): count for form, count in enumerate(by_form) if count})
        is_read = {notation: ~np.isnan(values[present]) for notation, values in readings.values.items()}
        for notation, read in is_read.items():
            survey.n_read[notation] = int(counts[present[read]].sum())
            for place in present[~read][:_N_EXAMPLES].tolist():
                survey._unread[notation][str(cells[place])] = None if first_rows is None else int(first_rows[place])
        for one, other in _RIVALS:
            both = present[is_read[one] & is_read[other]]
            if len(differing := both[readings.values[one][both] != readings.values[other][both]]):
                survey.conflicts[one, other] = str(cells[differing[0]])
                if one is Notation.DECIMAL_POINT:
                    survey._has_padded_fraction = any(re.search(r",\d\d0", str(cells[place])) for place in differing)
        survey._note_clocks(readings, present[is_read[Notation.CLOCK]])
        survey._note_units(readings, present[readings.forms[present] != Form.NO_NUMBER], counts)
        survey._note_short_years(readings, present[readings.has_short_year[present]])
        return survey

    def absorb(self, other: TextSurvey) -> TextSurvey:
        """Take in the survey of some later cells."""
        self.n_cells += other.n_cells
        for own, theirs in [(self.n_read, other.n_read), (self.forms, other.forms), (self.units, other.units)]:
            own.update(theirs)  # type: ignore[attr-defined]
        self.conflicts, self._clocks = other.conflicts | self.conflicts, other._clocks | self._clocks
        self._with_unit = other._with_unit | self._with_unit
        self._distinct = set(itertools.islice(self._distinct | other._distinct, FEW_CELLS + 1))
        self._has_padded_fraction |= other._has_padded_fraction
        for notation, unread in self._unread.items():
            for cell, row in itertools.islice(other._unread[notation].items(), _N_EXAMPLES - len(unread)):
                unread.setdefault(cell, row)
        for notation, years in other._short_years.items():
            self._short_years[notation] = years | self._short_years[notation]
        return self

    def add_plain(self, n_cells: int, form: Form, notations: Iterable[Notation]) -> None:
        """Count more numbers of a form that has been seen, and which show nothing new."""
        self.n_cells += n_cells
        self.forms[form] += n_cells
        self.units[""] += n_cells
        self.n_read.update(dict.fromkeys(notations, n_cells))

    @property
    def unit(self) -> str:
        return next(filter(None, self.units), "")

    def infer_kind(self, integers_are_codes: bool) -> Kind:
        """Return what most of the cells are. `problem` then tells whether the rest are too."""
        # On a tie, 2024 Jan and 01.2024 are dates, but 20240131 is a number.
        kind = max([*NOTATIONS] if Form.INTEGER in self.forms else [Kind.DATETIME, *NOTATIONS], key=self._most_read)
        if self._most_read(kind) <= self.n_cells / 2:
            return Kind.CATEGORY
        if kind is Kind.NUMBER and self._are_labels(integers_are_codes):
            return Kind.CATEGORY
        unread = self._unread[Notation.YEAR_FIRST]
        if kind is Kind.DATETIME and unread and all(map(_SEASON.fullmatch, unread)) and self._are_few:
            return Kind.CATEGORY  # beside 2012-13, 2011-12 is no month
        return kind

    def problem(self, kind: Kind, trained_unit: str | None = None) -> str | None:
        """Say why the cells cannot all be of this kind, in the unit that a model was trained on."""
        best = max(NOTATIONS[kind], key=self.n_read.__getitem__)
        if self.n_read[best] < self.n_cells:
            shown = (repr(cell[:40]) + f" in row {row or 0:,}" * bool(row) for cell, row in self._unread[best].items())
            return f"has other cells: {', '.join(shown)}"
        for sure, doubtful in [("h:m:s", "over a day"), ("m:s.f", "two fields")] if kind is Kind.DURATION else ():
            if {sure, doubtful} <= self._clocks.keys():
                return f"beside {self._clocks[sure]!r}, {self._clocks[doubtful]!r} may be in hours or in minutes"
        return self.unit_problem(trained_unit) if kind is Kind.NUMBER else None

    def unit_problem(self, trained_unit: str | None = None) -> str | None:
        if not _are_one_unit(self.units):
            shown = (repr(self._with_unit.get(unit, "")[:40]) for unit, _ in self.units.most_common(_N_EXAMPLES))
            return f"the cells differ in their units: {', '.join(shown)}"
        if trained_unit is not None and self.units and not _are_one_unit({self.unit, trained_unit}):
            trained = f"the unit {trained_unit!r}" if trained_unit else "no unit"
            return f"has cells such as {self._with_unit.get(self.unit, '0')[:40]!r}, where training had {trained}"
        return None

    def notations(self, kind: Kind, remembered: Notation | None = None) -> list[Notation]:
        """Return those in which the column may be written."""
        possible = [notation for notation in NOTATIONS[kind] if self.n_read[notation] == self.n_cells]
        if kind is not Kind.DATETIME:
            return possible
        # 23-01-15 has two readings, but days that are mistaken for years scatter over three decades.
        likely = [notation for notation in possible if not self._takes_days_for_years(notation)]
        # That is no reason to doubt a model's memory, unless there are many days to go by.
        return likely if likely and not (remembered in possible and self._are_few) else possible

    def doubtful_year(self, notation: Notation) -> str | None:
        """Return a cell whose century cannot be told."""
        years = self._short_years.get(notation, {})
        return next((cell for year, cell in years.items() if year % 100 in DOUBTFUL_YEARS), None)

    @property
    def commas_look_like_separators(self) -> bool:
        """Whoever writes $1,234, or both 1,230 and 950, does not mean three decimal places."""
        return self.unit in ("$", "£", "¥", "₹") or (self._has_padded_fraction and Form.INTEGER in self.forms)

    @property
    def _are_few(self) -> bool:
        return len(self._distinct) <= FEW_CELLS

    def _takes_days_for_years(self, notation: Notation) -> bool:
        years = self._short_years[notation]
        first, last = min(years, default=0), max(years, default=0)
        if notation is Notation.YEAR_FIRST:
            return last - first >= min(20, 2 * len(years) + 1) > 1
        # The year comes last far more often, so only days up to the 30th or 31st speak against that.
        return last - first >= 20 and first > 2000 and last in (2030, 2031)

    def _most_read(self, kind: Kind) -> int:
        return max(self.n_read[notation] for notation in NOTATIONS[kind])

    def _are_labels(self, integers_are_codes: bool) -> bool:
        """Whether cells that mostly pass for numbers are rather codes, such as 007 or 12A, or labels, such as 4WD."""
        if self.forms.keys() == {Form.NEGATED} and self._are_few:  # such as the age groups 50- and 55-
            return True
        are_amounts = self.forms.keys() & {Form.FORMATTED, Form.POINT_ZERO, Form.NEGATED}
        are_codes = not are_amounts and (integers_are_codes or Form.CODE in self.forms)
        units = [unit for unit in self.units if unit]
        if not units:
            return are_codes
        is_letter = len(units[0]) == 1 and units[0].isalpha()
        if self.problem(Kind.NUMBER) is None and is_known(units[0]) and not is_letter:
            return False
        if self.units[""] > self.n_cells / 2:
            return are_codes
        return self._are_few or (len(units) > 1 and not all(map(is_known, units)))

    def _note_units(self, readings: Readings, places: np.ndarray, counts: np.ndarray) -> None:
        # Zero is the same in every unit.
        places = places[(readings.values[Notation.DECIMAL_POINT][places] != 0) | (readings.units[places] != "")]
        for place, unit, count in zip(places.tolist(), readings.units[places], counts[places].tolist(), strict=True):
            self.units[unit] += count
            if unit not in self._with_unit:
                self._with_unit[unit] = str(readings.cells[place])

    def _note_clocks(self, readings: Readings, places: np.ndarray) -> None:
        for place in places.tolist():
            cell = str(readings.cells[place])
            if cell.count(":") == 2:
                self._clocks["h:m:s"] = cell
            elif re.search(r":\d\d\.\d", cell):
                self._clocks["m:s.f"] = cell
            elif ":" in cell:
                self._clocks["two fields"] = cell
                if readings.values[Notation.CLOCK][place] > 86_400:
                    self._clocks["over a day"] = cell

    def _note_short_years(self, readings: Readings, places: np.ndarray) -> None:
        for notation, cell_of_year in self._short_years.items() if len(places) else ():
            read = places[~np.isnan(readings.values[notation][places])]
            years = readings.values[notation][read].astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
            for year, first in zip(*np.unique(years, return_index=True), strict=True):
                cell_of_year[int(year)] = str(readings.cells[read[first]])


def _are_one_unit(units: Iterable[str]) -> bool:
    named = [unit for unit in units if unit]
    return not named or (len(named) == 1 and ("" not in units or may_be_left_out(named[0])))
