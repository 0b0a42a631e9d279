"""A *recipe* says which feature to derive from which inputs. It holds nothing that was learnt from the rows."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from boostcore.derived.formulas import Operator, Part
from boostcore.schema import Kind, Schema

# In the order in which a fit tries them.
FAMILIES = ("calendar", "words", "counts", "projections", "arithmetic", "group_means", "crosses")


class Method(NamedTuple):
    """A way to derive a feature.

    Attributes
    ----------
    takes : a regular expression of a letter a key: n for bins, c for codes, d for a date and p for a part of one.
    pattern : spells the feature's name from those of the keys.
    reads_target : whether training rows must get it out of fold.
    """

    family: str
    takes: str
    pattern: str
    operator: Operator = Operator.ADD
    reads_target: bool = False


METHODS = {
    "date_part": Method("calendar", "p", "{0}"),
    "days_between": Method("calendar", "dd", "{0} - {1}", Operator.SUBTRACT),
    "words": Method("words", "c", "words({0})", reads_target=True),
    # The same, for a column that the trees then no longer see as categories.
    "free_text": Method("words", "c", "words({0})", reads_target=True),
    "count": Method("counts", "c", "count({0})"),
    "linear": Method("projections", "[nc]+", "linear({all})", reads_target=True),
    "spline": Method("projections", "[nc]+", "spline({all})", reads_target=True),
    "sum": Method("arithmetic", "nn", "{0} + {1}"),
    "difference": Method("arithmetic", "nn", "{0} - {1}", Operator.SUBTRACT),
    "product": Method("arithmetic", "nn", "{0} * {1}", Operator.MULTIPLY),
    "ratio": Method("arithmetic", "nn", "{0} / {1}", Operator.DIVIDE),
    "scaled_sum": Method("arithmetic", "nn", "scaled({0}) + scaled({1})"),
    "scaled_difference": Method("arithmetic", "nn", "scaled({0}) - scaled({1})", Operator.SUBTRACT),
    "deviation": Method("group_means", "nc", "{0} - mean({0} | {1})", Operator.SUBTRACT),
    "cross": Method("crosses", "[ncp]{1,4}", "mean(target | {all})", reads_target=True),
}
_MAX_NAMED_KEYS = 4
# A place for a missing date, and one for each number up to 31.
PLACES_OF_A_PART = 33


class Key(NamedTuple):
    """How a recipe reads one input: by its bins, `run` at a time, or by its codes, or by a `part` of its date."""

    feature: int
    part: Part = Part.PLACE
    run: int = 1

    def letter(self, schema: Schema) -> str:
        kind = schema.features[self.feature].kind
        if self.part == Part.PLACE:
            return "c" if kind is Kind.CATEGORY else "n"
        return "?" if kind is not Kind.DATETIME else "d" if self.part == Part.DAYS else "p"

    def name(self, input_names: Sequence[str]) -> str:
        name = input_names[self.feature]
        if self.part != Part.PLACE:
            return f"{self.part.name.lower()}({name})"
        return name if self.run == 1 else f"{name} by {self.run} bins"


class Recipe(NamedTuple):
    """`output` is the score whose target a statistic follows, where there are several.

    Where a model is the mean of several seeds, a feature is `withheld_from` those whose own search did not choose it.
    """

    method: str
    keys: tuple[Key, ...]
    output: int = 0
    withheld_from: tuple[int, ...] = ()

    @property
    def family(self) -> str:
        return METHODS[self.method].family

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(key.feature for key in self.keys))

    def suits(self, schema: Schema) -> bool:
        """Whether the inputs are of the kinds that the method takes."""
        return bool(re.fullmatch(METHODS[self.method].takes, "".join(key.letter(schema) for key in self.keys)))

    def name(self, input_names: Sequence[str], n_outputs: int) -> str:
        method, names = METHODS[self.method], [key.name(input_names) for key in self.keys]
        listed = ", ".join(names[:_MAX_NAMED_KEYS] + ["..."] * (len(names) > _MAX_NAMED_KEYS))
        suffix = f"[{self.output}]" if method.reads_target and n_outputs > 1 else ""
        return method.pattern.format(*names, all=listed) + suffix


def table_length(recipe: Recipe, key: Key, schema: Schema, n_thresholds: int) -> int:
    """Return how many places a key's table has. The calendar's own features look nothing up."""
    if key.part != Part.PLACE:
        return 0 if recipe.family == "calendar" else PLACES_OF_A_PART
    return len(schema.features[key.feature].categories) + 1 if key.letter(schema) == "c" else n_thresholds + 2


def check_families(name: str, value: Any) -> Any:
    """Return "auto", False, or the families in their usual order."""
    if value is False or value is np.False_:
        return False
    if isinstance(value, str) and value == "auto":
        return value
    if not isinstance(value, list | tuple | set) or not all(
        isinstance(each, str) and each in FAMILIES for each in value
    ):
        raise ValueError(f"{name} must be 'auto', False or a list from {', '.join(FAMILIES)}, not {value!r}.")
    return [family for family in FAMILIES if family in value] or False


def dates_with_parts(recipes: Sequence[Recipe]) -> set[int]:
    return {recipe.inputs[0] for recipe in recipes if recipe.method == "date_part"}
