"""Shares the SHAP value of each derived feature among its inputs, row by row.

A term's *effect* is what the raw score loses when that term alone is replaced by its typical values, in that feature
alone. Each term gets its effect. What the effects leave of the feature's value goes to the terms in proportion to how
far each moves the feature. No value is divided by the feature's own distance from its mean, which may be near 0.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.derived.terms import Terms
from boostcore.model.explain.typical_terms import TypicalTerm, TypicalTerms, has_typical_terms
from boostcore.model.predict.predictor import TreePredictor


class Sharing:
    def __init__(self, predictor: TreePredictor) -> None:
        self._predictor, self._features = predictor, predictor.derivation.features
        schema = predictor.derivation.schema
        self._n_inputs = len(schema.names)
        self._typical = list(map(TypicalTerms(predictor.trees, schema).of, self._features))
        self._terms = [Terms(each, schema) if has_typical_terms(each) else None for each in self._features]

    def by_input(self, values: np.ndarray, encoded: list[Any], n_threads: int) -> np.ndarray:
        """Take values shaped (rows, inputs and derived features, outputs), and what `Derivation.encode` gave."""
        shared = values[:, : self._n_inputs].copy()
        for number, feature in enumerate(self._features):
            value = values[:, self._n_inputs + number]
            for key, share in zip(feature.recipe.keys, self._shares(number, value, encoded, n_threads), strict=True):
                shared[:, key.feature] += share
        return shared

    def _shares(self, number: int, value: np.ndarray, encoded: list[Any], n_threads: int) -> list[np.ndarray]:
        terms, typical = self._terms[number], self._typical[number]
        if terms is None:
            return [value * each.fraction for each in typical]
        *inputs, derived = encoded

        def scores_with(column: np.ndarray) -> np.ndarray:
            cells = NumericReader([*inputs, *derived.T[:number], column, *derived.T[number + 1 :]])
            return self._predictor.sums(cells, self._predictor.n_rounds, n_threads).T

        own, read = derived[:, number], terms.read(inputs, n_threads)
        scores, effects, without = scores_with(own), [], []
        for term, each in enumerate(typical):
            replaced = terms.replacing(read, term, each.values, n_threads)
            if self._features[number].cells is None:
                columns = list(replaced)
                without.append(_finite_mean(columns))
            else:
                # A cross is in the units of the score, so its own mean serves, and saves many passes through the trees.
                without.append(_finite_mean(replaced))
                columns = without[-1:]
            effects.append(sum(scores - scores_with(column) for column in columns) / len(columns))
        # Python's sum adds in one order, however many rows there are. NumPy's does not.
        remainder = value - sum(effects)
        fractions = _fractions_of_movement(own, without, typical)
        return [effect + remainder * fraction[:, None] for effect, fraction in zip(effects, fractions, strict=True)]


def _finite_mean(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Return each row's mean of its finite values, or NaN if it has none."""
    total: Any = 0.0
    n_finite: Any = 0
    with np.errstate(invalid="ignore", over="ignore"):
        for column in columns:
            total, n_finite = total + np.where(np.isfinite(column), column, 0), n_finite + np.isfinite(column)
        return total / n_finite


def _fractions_of_movement(own: np.ndarray, without: list[np.ndarray], typical: Sequence[TypicalTerm]) -> np.ndarray:
    """Return them shaped (terms, rows). A move to or from a missing or infinite value outweighs any other."""
    others = np.array(without)
    is_still = (others == own) | (np.isnan(others) & np.isnan(own))
    with np.errstate(invalid="ignore", over="ignore"):
        moves = np.where(is_still, 0, np.abs(others - own)) / len(without)
    is_leap = ~np.isfinite(moves)
    moves = np.where(is_leap.any(axis=0), is_leap, moves)
    moves = np.where(moves.any(axis=0), moves, [[each.fraction] for each in typical])
    return moves / sum(moves)
