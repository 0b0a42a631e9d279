"""All the derived features of a model. Its trees number them after the inputs."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from boostcore.data.binning.binner import Binner, empty_bins
from boostcore.data.rows.details import Texts
from boostcore.data.tables.columns import Levels
from boostcore.data.tables.containers import Table
from boostcore.data.tables.encoding import encode_table, match_columns
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.data.text.words import Vocabulary
from boostcore.derived.feature import DerivedFeature
from boostcore.derived.formulas import Formula, Part, evaluate
from boostcore.derived.recipes import Recipe
from boostcore.schema import MISSING_CODE, Kind, Schema, codes_in


class _Program(NamedTuple):
    """The `formulas` read the encoded inputs, and after those the bins that `binner` makes of them."""

    binner: Binner
    formulas: list[Formula]


@dataclass(frozen=True, eq=False)
class Derivation:
    """The `features` that are derived from the inputs of `schema`."""

    schema: Schema
    features: tuple[DerivedFeature, ...] = ()

    def __len__(self) -> int:
        return len(self.features)

    @property
    def recipes(self) -> tuple[Recipe, ...]:
        """Each once. A model that went on with other rows has a feature of the same recipe for each table."""
        return tuple(dict.fromkeys(feature.recipe for feature in self.features))

    def extended_schema(self, n_outputs: int) -> Schema:
        """Return the schema of all that the trees split on, in which the derived features are plain numbers."""
        if not self.features:
            return self.schema
        names = [feature.recipe.name(self.schema.names, n_outputs) for feature in self.features]
        return dataclasses.replace(self.schema, names=(*self.schema.names, *names))

    def encode(self, table: Table, n_threads: int) -> list[Any]:
        """As `encode_table`, with the derived features after the inputs."""
        parts = encode_table(table, self.schema)
        if not self.features:
            return parts
        positions = match_columns(table, self.schema)
        return [*parts, self.values(parts, lambda at: Texts.of(table.column(positions[at])), n_threads).T]

    def extend_row(self, encoded: np.ndarray, cells: Sequence[Any]) -> np.ndarray:
        """The same for one row, of which `encode_row` made `encoded`."""

        def texts_of(feature: int) -> Texts:
            return Texts.of(Levels(np.zeros(1, np.intp), [cells[feature]]))

        return np.concatenate([encoded, self.values([encoded[None]], texts_of, 1)[:, 0]])

    def values(self, parts: list[Any], texts_of: Callable[[int], Texts], n_threads: int) -> np.ndarray:
        """Return the derived features, shaped (features, rows), given the encoded inputs."""
        binner, formulas = self._program
        inputs = NumericReader(parts)
        bins = empty_bins(binner.n_columns, inputs.n_rows)
        binner.bin_cells(inputs, bins, n_threads)
        values = evaluate(formulas, NumericReader([*parts, bins.T]), n_threads)
        if len(formulas) == len(self.features):
            return values
        computed, scored = iter(values), self._word_scores(texts_of)
        return np.array([next(scored if feature.reads_text else computed) for feature in self.features])

    def _word_scores(self, texts_of: Callable[[int], Texts]) -> Iterator[np.ndarray]:
        """The outputs' scores of one text share its bags."""
        read: dict[tuple[int, Vocabulary], Texts] = {}
        for feature in self.features:
            if feature.reads_text:
                source = feature.recipe.inputs[0], feature.vocabulary
                if source not in read:
                    read[source] = texts_of(source[0]).read_by(feature.vocabulary)
                yield feature.score_texts(read[source])

    @functools.cached_property
    def _program(self) -> _Program:
        n_inputs, binned, formulas = len(self.schema.names), dict[tuple[int, bytes], int](), []
        for feature in self.features:
            if feature.reads_text:
                continue
            sources = []
            for key, thresholds in zip(feature.recipe.keys, feature.thresholds, strict=True):
                reads_bins = key.part == Part.PLACE and self.schema.features[key.feature].kind is not Kind.CATEGORY
                rule = key.feature, thresholds.tobytes()
                sources.append(n_inputs + binned.setdefault(rule, len(binned)) if reads_bins else key.feature)
            formulas.append(feature.formula(sources))
        rules = [np.frombuffer(thresholds) for _, thresholds in binned]
        return _Program(Binner([feature for feature, _ in binned], rules), formulas)

    def under(self, schema: Schema) -> Derivation:
        """Return it for a schema that lists other categories. Those that it does not know count as missing."""
        features = self.features
        for position in sorted({at for feature in features for at in feature.recipe.inputs}):
            own, other = self.schema.features[position], schema.features[position]
            if own.kind is Kind.CATEGORY and own.categories != other.categories:
                own_codes = np.array(codes_in(own, other))
                features = tuple(feature.recoded(position, own_codes) for feature in features)
        return Derivation(schema, features)

    def needed_labels(self, split_features: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield a categorical input, and which labels a term of a feature that is split on tells from missing."""
        is_split = np.isin(len(self.schema.names) + np.arange(len(self)), split_features)
        for feature in itertools.compress(self.features, is_split):
            for key, table in zip(feature.recipe.keys, feature.tables, strict=False):
                if self.schema.features[key.feature].kind is Kind.CATEGORY:
                    yield key.feature, table[1:] != table[MISSING_CODE]
