"""What each family of derived features proposes, given what the last trial left unexplained."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from boostcore.boosting.auto.effort import Search
from boostcore.boosting.derive.learner import LEARNERS
from boostcore.boosting.derive.picking import BinScreen, CellScreen, Screen, evidence_beyond_scores, pick
from boostcore.boosting.derive.roles import InputRoles
from boostcore.boosting.derive.scouts import Scouts, Trial
from boostcore.boosting.derive.source import Source, reading
from boostcore.data.tables.indexing import take
from boostcore.derived.formulas import Part
from boostcore.derived.recipes import METHODS, Key, Recipe
from boostcore.limits import FEW_CATEGORIES
from boostcore.runtime.pool import parallel_map

_DAY = 86_400
# A part of a date is offered once the rows span one and a half of its cycles. Before that it only restates the date,
# and would send a later row back to the start.
_CYCLE_SECONDS = {Part.HOUR: _DAY, Part.WEEKDAY: 7 * _DAY, Part.DAY: 31 * _DAY, Part.MONTH: 365 * _DAY}
_MIN_CYCLES = 1.5
_ARITHMETIC = [name for name, method in METHODS.items() if method.family == "arithmetic"]
_MIN_ARITHMETIC_BINS, _MIN_GROUPS = 5, 5
# Of many classes, the commonest are screened for.
_MAX_SCREENED_OUTPUTS, _MAX_WORD_OUTPUTS = 3, 16
_CHEAP_TRIAL_ROWS = 2**15
# Evidence grows with the rows. With fewer held out, a plain season has too little for a screen, but passes a trial.
_MIN_SCREENED_ROWS = 200
_MAX_KEYS, _MAX_CATEGORY_KEYS, _N_EXTENDED = 4, 3, 3


@dataclass(frozen=True, eq=False)
class Proposals:
    """`of` calls the method that is named after a family.

    Attributes
    ----------
    kept : the recipes that have earned their place, and `trial` what the scouts made of them.
    caution : multiplies the evidence that chance is allowed.
    least_evidence : what the best candidate needs for a trial to be worth its time.
    """

    scouts: Scouts
    kept: Sequence[Recipe]
    trial: Trial
    roles: InputRoles
    search: Search
    caution: float
    least_evidence: float

    @property
    def source(self) -> Source:
        return self.scouts.source

    def of(self, family: str) -> list[Recipe]:
        """Return the family's recipes that are worth a trial."""
        return getattr(self, family)()

    def calendar(self) -> list[Recipe]:
        """A part may matter only beside another, as the weekday does beside the hour, so all come together."""
        dates, found = self._inputs(self.source.rows.details.seconds.__contains__), []
        for date in dates:
            parts = self._new(Recipe("date_part", (key,)) for key in self._parts_of(date))
            found += parts if len(self.source.rows) < _MIN_SCREENED_ROWS or self._pick_by_bins(parts) else []
        pairs = itertools.combinations([Key(date, Part.DAYS) for date in dates], 2)
        return found + self._pick_by_bins(Recipe("days_between", pair) for pair in pairs)

    def words(self) -> list[Recipe]:
        found = []
        for text in self.source.rows.details.texts:
            method, outputs = "free_text" if text in self.roles.free_text else "words", self._outputs(_MAX_WORD_OUTPUTS)
            recipes = self._new(Recipe(method, (Key(text),), output) for output in outputs)
            found += recipes if any(map(self._rivals_the_trial, recipes[:_MAX_SCREENED_OUTPUTS])) else []
        return found

    def counts(self) -> list[Recipe]:
        """They mostly tell in interactions, which no screen sees, so they go straight to a trial if that is cheap."""
        recipes = self._new(Recipe("count", (Key(at),)) for at in self._inputs(self._is_id))
        return recipes if len(self.source.rows) <= _CHEAP_TRIAL_ROWS else self._pick_by_bins(recipes)

    def projections(self) -> list[Recipe]:
        inputs: list[int] = []
        for at in self._inputs(lambda at: at not in self.source.rows.details.seconds, 2 * self.search.n_inputs):
            inputs += [at] * self.scouts.constraints.permits([*inputs, at])
        numbers = [at for at in inputs if not self._n_categories(at)]
        recipes = self._new(
            Recipe(method, tuple(map(Key, chosen)), output)
            for output in self._outputs(_MAX_SCREENED_OUTPUTS)
            for method, chosen in [("linear", numbers), ("spline", inputs)]
            if len(chosen) > 1
        )
        return list(filter(self._rivals_the_trial, recipes))

    def arithmetic(self) -> list[Recipe]:
        pairs = itertools.combinations(map(Key, self._numbers()), 2)
        return self._pick_by_bins(Recipe(method, pair) for pair in pairs for method in _ARITHMETIC)

    def group_means(self) -> list[Recipe]:
        groups = self._inputs(lambda at: self._n_categories(at) >= _MIN_GROUPS, self.search.n_inputs // 2)
        pairs = itertools.product(map(Key, self._numbers()), map(Key, groups))
        return self._pick_by_bins(Recipe("deviation", pair) for pair in pairs)

    def crosses(self) -> list[Recipe]:
        source, outputs, found = self.source, self._outputs(_MAX_SCREENED_OUTPUTS), list[Recipe]()
        keys = self._cross_keys()
        groups = dict(zip(keys, parallel_map(self._groups_of_rows, keys, self.scouts.n_threads), strict=True))
        for output in outputs:
            screen = CellScreen(groups, source.folds.of_row, *self._residuals(output))
            exact_values = [(key,) for key in groups if key.run == 1 and not source.is_categorical(key)]
            evidence = self._screen(screen, self._crosses([*exact_values, *itertools.combinations(groups, 2)], output))
            for _ in range(_MAX_KEYS - 2):
                leaders = sorted(evidence, key=evidence.__getitem__, reverse=True)[:_N_EXTENDED]
                longer = self._crosses([(*leader.keys, key) for leader in leaders for key in groups], output)
                evidence |= self._screen(screen, [recipe for recipe in longer if recipe not in evidence])
            found += self._pick(screen, evidence, -(-self.search.n_picks // len(outputs)))
        return found

    def _crosses(self, combinations: Iterable[tuple[Key, ...]], output: int) -> list[Recipe]:
        """More categories would make a cell's number overflow. An input has one resolution in a cross."""
        return self._new(
            Recipe("cross", tuple(sorted(keys)), output)
            for keys in combinations
            if len({(key.feature, key.part) for key in keys}) == len(keys)
            and sum(map(self.source.is_categorical, keys)) <= _MAX_CATEGORY_KEYS
            and (not any(map(self._is_period, keys)) or any(self._is_id(key.feature) for key in keys))
        )

    def _is_period(self, key: Key) -> bool:
        """A period is crossed only with an id. Trees can follow a few groups through time, and forecast better."""
        return key.part == Part.PLACE and key.feature in self.source.rows.details.seconds

    def _is_id(self, feature: int) -> bool:
        return self._n_categories(feature) > FEW_CATEGORIES

    def _cross_keys(self) -> list[Key]:
        """Numbers come at several resolutions. Days and months are no keys: together they only name a date."""
        parts = (recipe.keys[0] for recipe in self.kept if recipe.method == "date_part")
        keys = [key for key in parts if key.part in (Part.HOUR, Part.WEEKDAY)]
        for at in self._inputs(lambda at: at not in self.roles.clocks):
            n_bins = len(self.source.thresholds(Key(at)))
            keys += [Key(at, run=run) for run in (1, 4, 16) if run == 1 or n_bins >= 7 * run]
        return keys

    def _groups_of_rows(self, key: Key) -> np.ndarray:
        if key.part == Part.PLACE:
            return take(self.source.groups(key).astype(np.uint16), reading(key, self.source.rows))
        return np.nan_to_num(self._values(Recipe("date_part", (key,))) + 1).astype(np.uint16)

    def _parts_of(self, date: int) -> list[Key]:
        seconds = self.source.rows.details.seconds[date]
        days = np.unique(seconds[np.isfinite(seconds)] // _DAY)
        if len(days) < 2:
            return []
        # By the middle of the different days, so that a few placeholders such as 1970 stretch nothing.
        n_days = min(days[-1] - days[0], 2 * (days[len(days) * 3 // 4] - days[len(days) // 4])) + 1
        parts = [part for part, cycle in _CYCLE_SECONDS.items() if n_days * _DAY >= _MIN_CYCLES * cycle]
        # The weekday of a monthly figure is an accident.
        if Part.WEEKDAY in parts and np.median(np.diff(days)) > 7:
            parts.remove(Part.WEEKDAY)
        values = {part: self._values(Recipe("date_part", (Key(date, part),))) for part in parts}
        return [Key(date, part) for part, each in values.items() if np.nanmin(each) < np.nanmax(each)]

    def _inputs(self, is_wanted: Callable[[int], bool], most: int | None = None) -> list[int]:
        """Return the inputs whose splits gained most, among those that features may be derived from."""
        ranked = np.argsort(-self.trial.gains, kind="stable").tolist()
        usable = (
            at
            for at in ranked
            if at not in self.roles.free_text and is_wanted(at) and self.scouts.constraints.permits([at])
        )
        return list(itertools.islice(itertools.filterfalse(self.source.is_blank, usable), most or self.search.n_inputs))

    def _numbers(self) -> list[int]:
        source = self.source
        return self._inputs(
            lambda at: (
                len(source.thresholds(Key(at))) + 1 >= _MIN_ARITHMETIC_BINS and at not in source.rows.details.seconds
            )
        )

    def _n_categories(self, feature: int) -> int:
        return len(self.source.setting.binning.schema.features[feature].categories)

    def _outputs(self, most: int) -> list[int]:
        return self.source.setting.loss.telling_outputs(self.trial.hessians)[:most]

    def _residuals(self, output: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the negative gradients and the hessians, each with a mean size of 1."""
        gradients, hessians = self.trial.gradients[output], self.trial.hessians[output]
        return gradients / -(np.abs(gradients).mean() or 1.0), hessians / (hessians.mean() or 1.0)

    def _new(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        return [
            each
            for each in dict.fromkeys(recipes)
            if each not in self.kept and self.scouts.constraints.permits(each.inputs)
        ]

    def _values(self, recipe: Recipe) -> np.ndarray:
        return LEARNERS[recipe.family](recipe, self.source).values

    def _rivals_the_trial(self, recipe: Recipe) -> bool:
        values, scores = self.scouts.held_out_values(recipe), self.trial.scores[recipe.output]
        evidence = evidence_beyond_scores(values, scores, *self._residuals(recipe.output))
        return evidence >= max(self.caution * CellScreen.chance, self.least_evidence)

    def _pick_by_bins(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        candidates, outputs, found = self._new(recipes), self._outputs(_MAX_SCREENED_OUTPUTS), list[Recipe]()
        for output in outputs:
            screen = BinScreen(self._values, *self._residuals(output))
            found += self._pick(screen, self._screen(screen, candidates), -(-self.search.n_picks // len(outputs)))
        return list(dict.fromkeys(found))

    def _screen(self, screen: Screen, recipes: list[Recipe]) -> dict[Recipe, float]:
        return dict(zip(recipes, parallel_map(screen.evidence, recipes, self.scouts.n_threads), strict=True))

    def _pick(self, screen: Screen, evidence: dict[Recipe, float], n_picks: int) -> Sequence[Recipe]:
        if max(evidence.values(), default=0) < self.least_evidence:
            return []
        return pick(screen, evidence, self.caution * screen.chance, n_picks)
