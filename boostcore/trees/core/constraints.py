"""Monotone and interaction constraints, from the user's words to arrays."""

import itertools
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from boostcore.data.tables.schema_inference import find_columns
from boostcore.schema import Kind, Schema


@dataclass(frozen=True)
class Constraints:
    """Each feature's direction, and the sets of positions that may share a path from root to leaf."""

    directions: list[int] | None = None
    groups: list[list[int]] | None = None

    @classmethod
    def read(cls, monotonic_cst: Any, interaction_cst: Any, schema: Schema) -> "Constraints":
        return cls(
            None if monotonic_cst is None else _directions(monotonic_cst, schema),
            None if interaction_cst is None else _groups(interaction_cst, schema),
        )

    def stated_groups(self, schema: Schema) -> list[list[int | str]] | None:
        """Return the groups as a parameter: by position, but by name where a position is another column's label."""
        if self.groups is None:
            return None
        names = set(schema.names)
        return [[schema.names[each] if str(each) in names else each for each in group] for group in self.groups]

    @classmethod
    def of_stated(
        cls, directions: list[int] | None, groups: list[list[int | str]] | None, schema: Schema
    ) -> "Constraints":
        """Undo `stated_groups`."""
        if groups is None:
            return cls(directions)
        position_of = {name: position for position, name in enumerate(schema.names)}
        return cls(directions, [[position_of[at] if isinstance(at, str) else at for at in group] for group in groups])

    def permits(self, inputs: Collection[int]) -> bool:
        """Whether a feature may be derived from these. It could not be trusted to keep an input's direction."""
        is_free = self.directions is None or not any(self.directions[each] for each in inputs)
        return is_free and (self.groups is None or any(set(inputs).issubset(group) for group in self.groups))

    def extended(self, n_inputs: int, derived_from: Sequence[Collection[int]]) -> "Constraints":
        """Return the constraints with some derived features. Each joins the groups that have all its inputs."""
        derived = list(enumerate(map(set, derived_from), start=n_inputs))
        return Constraints(
            self.directions and self.directions + [0] * len(derived),
            self.groups and [group + [at for at, inputs in derived if inputs.issubset(group)] for group in self.groups],
        )

    def without(self, features: Collection[int], n_features: int) -> "Constraints":
        """Return the constraints under which no tree splits on these features, since they are in no group."""
        if not features:
            return self
        groups = self.groups or [list(range(n_features))]
        return Constraints(self.directions, [[at for at in group if at not in features] for group in groups])

    def direction_array(self, n_features: int) -> np.ndarray:
        return np.array(self.directions or [0] * n_features, np.int8)

    def group_bits(self, n_features: int) -> np.ndarray:
        """Return, shaped (features, words), a bit for each group that a feature is in. Without groups, no words."""
        bits = np.zeros((n_features, -(-len(self.groups or ()) // 64)), np.uint64)
        for number, group in enumerate(self.groups or ()):
            bits[group, number // 64] |= np.uint64(1 << number % 64)
        return bits


def _directions(given: Any, schema: Schema) -> list[int]:
    if isinstance(given, Mapping):
        by_position = {min(find_columns(schema.names, [key], "monotonic_cst")): value for key, value in given.items()}
        given = [by_position.get(position, 0) for position in range(len(schema.names))]
    directions = list(given) if isinstance(given, Iterable) else []
    if len(directions) != len(schema.names) or not all(
        isinstance(d, numbers.Real) and d in (-1, 0, 1) for d in directions
    ):
        raise ValueError(
            f"monotonic_cst must map columns to 1, 0 or -1, or list one for each of the {len(schema.names)}."
        )
    for direction, feature in zip(directions, schema.features, strict=True):
        if direction and feature.kind is Kind.CATEGORY:
            raise ValueError(f"monotonic_cst constrains {feature.name!r}, which is categorical and has no order.")
    return [int(direction) for direction in directions]


def _groups(given: Any, schema: Schema) -> list[list[int]]:
    """As in scikit-learn, the features that no group lists make one more group."""
    positions = range(len(schema.names))
    if isinstance(given, str) and given in ("pairwise", "no_interactions"):
        size = min(2 if given == "pairwise" else 1, len(positions))
        return [list(group) for group in itertools.combinations(positions, size)]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError(f"interaction_cst must be lists of columns, 'pairwise' or 'no_interactions', not {given!r}.")
    groups = [sorted(find_columns(schema.names, group, "interaction_cst")) for group in given]
    unlisted = sorted(set(positions).difference(*groups))
    return [*groups, unlisted] if unlisted else groups
