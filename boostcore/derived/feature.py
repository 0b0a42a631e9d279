"""One derived feature: a recipe, and what was learnt for it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from boostcore.data.rows.details import Texts
from boostcore.data.text.words import NO_WORDS, Vocabulary
from boostcore.derived.formulas import Formula
from boostcore.derived.recipes import METHODS, Recipe
from boostcore.derived.word_sums import score_cells


@dataclass(frozen=True, eq=False)
class DerivedFeature:
    """Each key of the recipe has its `thresholds`, which are empty unless it reads bins, and its table of terms.

    A cross has the ascending numbers of its `cells`, and `values` for them and last for any other cell. A score of
    words has no tables, but `values` for the words of its `vocabulary`.
    """

    recipe: Recipe
    thresholds: tuple[np.ndarray, ...] = ()
    tables: tuple[np.ndarray, ...] = ()
    cells: np.ndarray | None = None
    vocabulary: Vocabulary = NO_WORDS
    values: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def reads_text(self) -> bool:
        return self.recipe.family == "words"

    def formula(self, sources: Sequence[int]) -> Formula:
        """`sources` says in which column each key's bins, codes or seconds will be."""
        operator, parts = METHODS[self.recipe.method].operator, [key.part for key in self.recipe.keys]
        return Formula(operator, sources, parts, self.tables, self.cells, self.values)

    def score_texts(self, texts: Texts) -> np.ndarray:
        """They must be read by its vocabulary."""
        return score_cells(texts.corpus.bags, self.values[:, None])[:, 0][texts.cell_of_row]

    def recoded(self, feature: int, own_codes: np.ndarray) -> "DerivedFeature":
        """Return it for another list of a feature's categories, given the code that it has for each of those."""
        if self.reads_text or feature not in self.recipe.inputs:
            return self
        by_key = zip(self.recipe.keys, self.tables, strict=True)
        return dataclasses.replace(
            self, tables=tuple(table[own_codes] if key.feature == feature else table for key, table in by_key)
        )
