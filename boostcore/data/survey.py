"""What a first pass over batches learns: enough to bin them exactly as one table of all their rows would be."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from boostcore.data.batches import Batch, Form
from boostcore.data.binned import THRESHOLD_SAMPLE_ROWS, THRESHOLD_STREAM, Binning, thresholds_from_sample
from boostcore.data.cells import Cells
from boostcore.data.columns import Column, Numbers, as_levels, level_counts
from boostcore.data.encoding import encode_column
from boostcore.data.extremes import extreme_values, extremes_of
from boostcore.data.inference import count_categories, find_columns, has_floats, infer_kind, most_frequent
from boostcore.limits import MAX_COUNTED_CATEGORIES
from boostcore.runtime.hashing import uniforms_at
from boostcore.runtime.pool import parallel_map
from boostcore.runtime.spill import spilling
from boostcore.schema import Category, Feature, Kind, Schema


@dataclass
class ColumnSurvey:
    """`kind` is only a guess until the column has had a value."""

    kind: Kind = Kind.NUMBER
    has_values: bool = False
    counts: Counter[Category] = field(default_factory=Counter)
    floats_seen: bool = False
    extremes: np.ndarray = field(default_factory=lambda: np.empty(0))

    def absorb(self, other: ColumnSurvey, name: str) -> None:
        if self.has_values and other.has_values and self.kind is not other.kind:
            raise ValueError(f"Column {name!r} holds {self.kind} in some batches and {other.kind} in others.")
        if not self.has_values and (other.has_values or self.kind is Kind.NUMBER):
            self.kind, self.has_values = other.kind, other.has_values
        self.counts.update(other.counts)
        self.floats_seen |= other.floats_seen
        self.extremes = extremes_of(np.append(self.extremes, other.extremes))
        _require_countable(len(self.counts), name)


class Survey:
    """`n_known` is the number of rows in all the team's batches, where that is known beforehand."""

    def __init__(self, form: Form, categorical_features: Iterable[Any] | None, n_known: int = 0) -> None:
        self._form, self._n_known, self.n_rows = form, n_known, 0
        self._categorical = find_columns(form.names, categorical_features, "categorical_features")
        self._columns = [ColumnSurvey() for _ in form.names]
        # The rows that may yet be in the sample for thresholds: each one's draw, and a column of its values.
        self._draws, self._values = [np.empty(0)], [np.empty((len(form.names), 0), bool)]

    def add(self, batch: Batch) -> None:
        self.n_rows += batch.n_rows
        with spilling(None):
            draws = uniforms_at(THRESHOLD_STREAM, np.arange(batch.first_row, batch.first_row + batch.n_rows))
            rows = np.flatnonzero(draws < self._sample_rate)
            columns = map(batch.given.table.column, batch.positions)
            sampled = [self._add_column(position, column, rows) for position, column in enumerate(columns)]
        self._draws.append(draws[rows])
        self._values.append(np.stack(sampled))
        if sum(map(len, self._draws)) > 1.25 * THRESHOLD_SAMPLE_ROWS:
            self._thin_out()

    def absorb(self, other: Survey) -> Survey:
        """Take in what another member of the team has seen."""
        self.n_rows += other.n_rows
        self._draws, self._values = self._draws + other._draws, self._values + other._values
        for name, own, theirs in zip(self._form.names, self._columns, other._columns, strict=True):
            own.absorb(theirs, name)
        return self

    def binning(self, max_categories: int, max_bins: int, n_threads: int) -> Binning:
        self._thin_out()
        features = tuple(
            Feature(name, column.kind, most_frequent(column.counts, max_categories, column.floats_seen))
            for name, column in zip(self._form.names, self._columns, strict=True)
        )
        ordered = [position for position, feature in enumerate(features) if feature.kind is not Kind.CATEGORY]

        def thresholds_of(position: int) -> np.ndarray:
            return thresholds_from_sample(self._values[0][position], self._columns[position].extremes, max_bins)

        found = parallel_map(thresholds_of, ordered, n_threads)
        schema = Schema.of(features, self._form.named, self._form.offset_source)
        return Binning(schema, max_bins, dict(zip(ordered, found, strict=True)))

    def _add_column(self, position: int, column: Column, sampled_rows: np.ndarray) -> np.ndarray:
        """Return the sampled values, which for categories mean nothing."""
        name = self._form.names[position]
        kind = Kind.CATEGORY if position in self._categorical else infer_kind(column, name)
        if kind is not Kind.CATEGORY:
            values = encode_column(column, Feature(name, kind))
            (extremes,) = extreme_values(Cells([values]), 1)
            self._columns[position].absorb(ColumnSurvey(kind, _has_values(column), extremes=extremes), name)
            return values[sampled_rows]
        column = as_levels(column)
        # Already here, since counting so many would take seconds.
        used = set(itertools.compress(column.levels, level_counts(column).tolist()))
        _require_countable(len(used) - (None in used), name)
        counts = count_categories(column)
        self._columns[position].absorb(ColumnSurvey(kind, _has_values(column), counts, has_floats(counts)), name)
        return np.zeros(len(sampled_rows), bool)

    @property
    def _sample_rate(self) -> float:
        return THRESHOLD_SAMPLE_ROWS / max(self.n_rows, self._n_known)

    def _thin_out(self) -> None:
        """The more rows there turn out to be, the fewer of those that were drawn earlier stay in the sample."""
        draws = np.concatenate(self._draws)
        stays = draws < self._sample_rate
        self._draws, self._values = [draws[stays]], [np.hstack(self._values).compress(stays, axis=1)]


def _require_countable(n_values: int, name: str) -> None:
    if n_values > MAX_COUNTED_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has more than {MAX_COUNTED_CATEGORIES:,} different values, which is the limit for "
            "categories in batches. If it is an identifier, leave it out."
        )


def _has_values(column: Column) -> bool:
    if isinstance(column, Numbers):
        return not (np.isnan(column.values[0]) and np.isnan(column.values).all())
    return bool(column.spread([level is not None for level in column.levels], False, bool).any())
