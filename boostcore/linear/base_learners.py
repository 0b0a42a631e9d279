"""The base learners of component-wise boosting: penalised least squares on one feature's columns.

All of them work from the correlations b = ZᵀWu. With G = ZᵀWZ on its own columns and a penalty λK, a learner fits
c = (G + λK)⁻¹b, which lowers the weighted squared residual by 2c·b − c·Gc.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boostcore.data.design.expansion import Expansion
from boostcore.data.design.matrix import Design
from boostcore.data.design.products import column_moments, weighted_gram
from boostcore.schema import Kind

ONES = -1


class ComponentStep(NamedTuple):
    """The chosen feature, or `ONES`, its columns, and their fitted coefficients, shaped (outputs, columns)."""

    feature: int
    columns: np.ndarray
    coefficients: np.ndarray


class BaseLearners:
    """Categories get the degrees of freedom of the learners that they compete with: 1 for lines, `df` for splines."""

    def __init__(
        self, design: Design, expansion: Expansion, weights: np.ndarray, df: float, differences: int, n_threads: int
    ) -> None:
        self._expansion, spline = expansion, expansion.spline
        is_category = np.array([feature.kind is Kind.CATEGORY for feature in expansion.schema.features])
        # Lines and indicators have a diagonal G.
        self._squares = column_moments(design, weights, n_threads)[1]
        ridges = np.zeros(expansion.n_columns)
        for position in np.flatnonzero(is_category).tolist():
            totals = self._squares[expansion.columns_of(position)]
            ridges[expansion.columns_of(position)] = ridge_penalty(totals[totals > 0], df if spline else 1.0)
        self._inverses = np.divide(1, self._squares + ridges, out=np.zeros(len(ridges)), where=self._squares > 0)
        self._worth = self._inverses * (2 - self._squares * self._inverses)
        self._worth[-1] *= spline is None
        # The ones come first, to win a tie.
        self._owners = np.zeros(expansion.n_columns, np.intp)
        self._owners[expansion.in_feature_order] = np.repeat(np.arange(len(is_category)), expansion.sizes) + 1

        self._smoothers: dict[int, np.ndarray] = {}
        self._spline_worth: dict[int, np.ndarray] = {}
        for position in np.flatnonzero(~is_category).tolist() if spline else []:
            columns = expansion.columns_of(position)
            gram = weighted_gram(design, columns, weights, n_threads)[:, columns]
            self._smoothers[position] = smoother = spline_smoother(gram, differences, df)
            self._spline_worth[position] = 2 * smoother - smoother @ gram @ smoother

    def gains(self, correlations: np.ndarray) -> np.ndarray:
        """Return what each learner would gain, the ones first. `correlations` is shaped (outputs, columns)."""
        gains = np.bincount(self._owners, (correlations**2).sum(axis=0) * self._worth, len(self._expansion.sizes) + 1)
        for position, worth in self._spline_worth.items():
            own = correlations[:, self._expansion.columns_of(position)]
            gains[position + 1] = np.einsum("ki,ij,kj", own, worth, own)
        return gains

    def best_step(self, correlations: np.ndarray) -> ComponentStep:
        # Scaled, so that squares neither overflow nor vanish.
        feature = int(self.gains(correlations / (np.abs(correlations).max() or 1.0)).argmax()) - 1
        columns = self.columns_of(feature)
        return ComponentStep(feature, columns, self.fit(feature, correlations[:, columns]))

    def columns_of(self, feature: int) -> np.ndarray:
        return np.array([self._expansion.n_columns - 1]) if feature == ONES else self._expansion.columns_of(feature)

    def fit(self, feature: int, correlations: np.ndarray) -> np.ndarray:
        """Apply (G + λK)⁻¹ to each row of correlations with the feature's own columns."""
        if feature in self._smoothers:
            return np.einsum("ij,kj->ki", self._smoothers[feature], correlations)
        return correlations * self._inverses[self.columns_of(feature)]


def ridge_penalty(totals: np.ndarray, df: float) -> float:
    """Return the λ that leaves `df` degrees of freedom to categories of these total weights."""
    if len(totals) <= df:
        return 0.0
    return totals.mean() * _solve_for_df(lambda ratio: totals / (totals + ratio * totals.mean()), df)


def spline_smoother(gram: np.ndarray, differences: int, df: float) -> np.ndarray:
    """Return (G + λK)⁻¹, where K penalises differences of neighbouring coefficients and λ leaves `df`."""
    contrasts = np.diff(np.eye(len(gram)), differences, axis=0)
    penalty = contrasts.T @ contrasts * np.trace(gram) / len(gram)
    # A basis in which G + K is the identity and G is diagonal. Too few distinct values leave some directions out.
    sizes, directions = np.linalg.eigh(gram + penalty)
    whitening = (directions / np.sqrt(np.abs(sizes) + 1e-300))[:, sizes > 1e-13 * sizes[-1]]
    fractions, rotation = np.linalg.eigh(whitening.T @ gram @ whitening)
    fractions = np.clip(fractions, 0, 1)
    ratio = _solve_for_df(lambda ratio: fractions / (fractions + ratio * (1 - fractions)), df)
    basis = whitening @ rotation
    return basis / (fractions + ratio * (1 - fractions)) @ basis.T


def _solve_for_df(eigenvalues_at: Callable[[float], np.ndarray], df: float) -> float:
    """Find by bisection the penalty at which the smoother S has trace(2S − SᵀS) = df."""
    low, high = 1e-6, 1e12
    for _ in range(64):
        eigenvalues = eigenvalues_at(middle := (low * high) ** 0.5)
        low, high = (middle, high) if (eigenvalues * (2 - eigenvalues)).sum() > df else (low, middle)
    return float(low)
