"""What a model expects of a table: its features' names, kinds and categories."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Category = bool | int | float | str

# Categories take the codes from 1 up. A missing, unseen or too rare one takes this.
MISSING_CODE = 0
MAX_CATEGORIES = 65_535


class Kind(StrEnum):
    """What a column holds. Dates count seconds since 1970 in UTC, and durations and times of day count seconds."""

    NUMBER = "numbers"
    DATETIME = "dates"
    DURATION = "durations"
    CATEGORY = "categories"


@dataclass(frozen=True)
class Feature:
    """One column that a model reads."""

    name: str
    kind: Kind = Kind.NUMBER
    categories: tuple[Category, ...] = ()

    @functools.cached_property
    def codes(self) -> dict[Category, int]:
        return {category: code for code, category in enumerate(self.categories, start=1)}


@dataclass(frozen=True)
class Schema:
    """The features in order. Unless `named`, their names were made up and columns are matched by position.

    `offset` is the name of the column that holds the offset, True if that is passed beside the table, or False.
    """

    features: tuple[Feature, ...]
    named: bool
    offset: str | bool = False

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @functools.cached_property
    def all_numbers(self) -> bool:
        return all(feature.kind is Kind.NUMBER for feature in self.features)

    def to_json(self) -> dict[str, Any]:
        features = [[feature.name, feature.kind.value, list(feature.categories)] for feature in self.features]
        return {"named": self.named, "offset": self.offset, "features": features}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Schema:
        features = tuple(Feature(name, Kind(kind), tuple(categories)) for name, kind, categories in stored["features"])
        for feature in features:
            plain = isinstance(feature.name, str) and all(isinstance(value, Category) for value in feature.categories)
            if not plain or len(feature.codes) != len(feature.categories):
                raise ValueError(f"feature {feature.name!r} has a malformed name or categories")
        offset = stored["offset"]
        return cls(features, bool(stored["named"]), offset if isinstance(offset, str) else bool(offset))


def category_order(category: Category) -> tuple[bool, Category]:
    """A sort key: numbers by size, then text by code point."""
    return isinstance(category, str), category
