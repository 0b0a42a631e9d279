"""The SHAP values of a model of trees: which rows they are measured against, and how the trees are pooled."""

import math

import numpy as np

from boostcore.data.tables.containers import Table
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.model.explain.sharing import Sharing
from boostcore.model.explain.tree_shap import TreeShap
from boostcore.model.predict.predictor import TreePredictor
from boostcore.model.trees import LEAF, Trees


class TreeExplainer:
    """`expected_scores` has the mean raw score of each output."""

    def __init__(self, predictor: TreePredictor) -> None:
        trees = predictor.trees
        if trees.pooling == "median":
            raise ValueError(
                "AdaBoost.R2 predicts a weighted median of its trees, which is not a sum and so has no TreeSHAP "
                "values. Use scikit-learn's permutation_importance, or gradient boosting."
            )
        self._predictor, self._shap = predictor, TreeShap(trees, branch_fractions(trees))
        self._sharing = Sharing(predictor) if predictor.derivation.features else None
        means = self._shap.means.reshape(-1, len(trees.start))
        self._divisor = len(means) if trees.pooling == "mean" else 1
        self.expected_scores = (trees.start + [math.fsum(column) for column in means.T]) / self._divisor

    def shap_values(self, table: Table, n_threads: int) -> np.ndarray:
        """Return them shaped (rows, inputs, outputs)."""
        encoded = self._predictor.derivation.encode(table, n_threads)
        values = np.zeros((table.n_rows, len(self._predictor.extended_schema.names), len(self.expected_scores)))
        self._shap.add_values(NumericReader(encoded), values, n_threads)
        if self._divisor > 1:
            values /= self._divisor
        return values if self._sharing is None else self._sharing.by_input(values, encoded, n_threads)


def branch_fractions(trees: Trees) -> np.ndarray:
    """Return each node's fraction of its parent's training rows. Under a node that has none, each child gets half.

    Averaged trees record their rows' own weights. A boosted tree's weights are hessians or AdaBoost's, so its rows are
    counted instead, unless it came from a library that keeps no counts.
    """
    roots, sizes = trees.tree_starts[:-1], np.diff(trees.tree_starts)
    has_counts, has_weights = trees.n_rows[roots] != 0, trees.weight[roots] != 0
    by_weight = has_weights if trees.pooling == "mean" else ~has_counts
    amounts = np.where(np.repeat(by_weight, sizes), trees.weight, trees.n_rows)
    if not (has_counts | has_weights | (sizes == 1)).all() or not (np.isfinite(amounts) & (amounts >= 0)).all():
        raise ValueError(
            "SHAP values need the number or weight of the training rows in each node. This model has none."
        )
    left = (np.repeat(roots, sizes) + trees.left)[trees.feature != LEAF]
    fractions, totals = np.ones(len(amounts)), amounts[left] + amounts[left + 1]
    for children in (left, left + 1):
        fractions[children] = np.divide(amounts[children], totals, out=np.full(len(left), 0.5), where=totals > 0)
    return fractions
