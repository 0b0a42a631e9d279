"""A derived feature taken apart into a term for each key, so that it can be worked out with one of them changed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from boostcore.data.rows.details import Texts
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.derived.derivation import Derivation
from boostcore.derived.feature import DerivedFeature
from boostcore.derived.formulas import Formula, Part, evaluate
from boostcore.derived.recipes import METHODS
from boostcore.schema import Schema


class Terms:
    """For any feature but a score of words."""

    def __init__(self, feature: DerivedFeature, schema: Schema) -> None:
        recipe, n_terms = feature.recipe, len(feature.recipe.keys)
        by_key = zip(recipe.keys, feature.thresholds, feature.tables, strict=True)
        alone = (DerivedFeature(recipe._replace(keys=(key,)), (cuts,), (table,)) for key, cuts, table in by_key)
        self._alone = Derivation(schema, tuple(alone))
        as_they_are = range(n_terms), [Part.PLACE] * n_terms, [np.empty(0)] * n_terms
        self._joining = Formula(METHODS[recipe.method].operator, *as_they_are, feature.cells, feature.values)

    def read(self, inputs: list[Any], n_threads: int) -> list[np.ndarray]:
        """Return each term of each row, given the encoded inputs."""
        return list(self._alone.values(inputs, _no_texts, n_threads))

    def replacing(
        self, read: Sequence[np.ndarray], term: int, values: Iterable[float], n_threads: int
    ) -> Iterator[np.ndarray]:
        """Yield the feature of each row, with one of its terms set to each of the values in turn."""
        for value in values:
            terms = [*read[:term], np.full(len(read[term]), value), *read[term + 1 :]]
            yield evaluate([self._joining], NumericReader(terms), n_threads)[0]


def _no_texts(feature: int) -> Texts:
    raise TypeError("A score of words has no terms.")
