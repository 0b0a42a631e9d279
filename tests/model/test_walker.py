"""Deep trees in narrow and wide words, against scikit-learn's own walk."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier

from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.interop import from_sklearn
from boostcore.model.model import parts_of
from boostcore.model.predict.walker import Walker


@pytest.fixture(scope="module")
def forest():
    """Noise makes it large enough for spans of several blocks, and repeated rows give it mixed leaves."""
    rng = np.random.default_rng(0)
    X = rng.integers(-12, 12, (6000, 3)) / 10
    X[rng.random(X.shape) < 0.05] = np.nan
    return RandomForestClassifier(20, random_state=0).fit(X, rng.integers(4, size=len(X)))


def rows_near_thresholds(trees, n_rows):
    edges = np.unique(trees.threshold[(trees.feature >= 0) & (np.abs(trees.threshold) < 9)])
    values = np.concatenate([edges, np.nextafter(edges, 9), [np.nan, 0, -0.0, 1e-60, -1e-60, 1e38, -1e38] * 9])
    return np.random.default_rng(1).choice(values, (n_rows, 3))


@pytest.mark.parametrize("n_rows", [1, 7, 257, 9001])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_narrow_words_give_the_bits_of_the_source(forest, n_rows, n_jobs):
    model = from_sklearn(forest)
    X = rows_near_thresholds(parts_of(model).trees, n_rows)
    expected = forest.predict_proba(X)
    assert parts_of(model).predictor.walker.is_narrow
    assert_array_equal(model.predict(X, n_jobs=n_jobs), expected)
    assert_array_equal([model.predict_row(row) for row in X[:50]], expected[:50])


@pytest.mark.parametrize("toward", [None, -np.inf])
def test_each_width_compares_as_float64_does(forest, toward):
    trees = parts_of(from_sklearn(forest)).trees
    if toward is not None:
        trees = dataclasses.replace(trees, threshold=np.nextafter(trees.threshold, toward))
    X, walker = rows_near_thresholds(trees, 4500), Walker(trees)
    X[::50, 0], X[1::50, 1], X[2::50, 2] = np.inf, -np.inf, 1e300
    assert walker.is_narrow == (toward is None)
    leaves = np.empty((len(X), trees.n_trees), np.int32)
    walker.find_leaves(NumericReader([X]), range(trees.n_trees), leaves, 1)
    assert_array_equal(leaves, leaves_by_numpy(trees, X))


def unaligned(X):
    records = np.zeros(len(X), [("flag", np.uint8), ("cells", X.dtype, X.shape[1:])])
    records["cells"] = X
    return [records["cells"]]


LAYOUTS = {
    "by row": lambda X: [X],
    "by column": lambda X: [np.asfortranarray(X)],
    "backwards": lambda X: [X[::-1, ::-1].copy()[::-1, ::-1]],
    "spaced": lambda X: [X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3]],
    "one row repeated": lambda X: [np.broadcast_to(X[0], X.shape)],
    "columns of one matrix": lambda X: list(X.T),
    "columns out of order": lambda X: [X[:, 1], X[:, 0], X[:, 2]],
    "mixed widths": lambda X: [X[:, :2], X[:, 2].astype(np.float64)],
    "unaligned": unaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n_rows", [1, 7, 8, 263, 4500])
def test_a_single_tree_reads_cells_in_any_layout(forest, layout, dtype, n_rows):
    trees = parts_of(from_sklearn(forest.estimators_[0])).trees
    X = rows_near_thresholds(trees, n_rows).astype(dtype)
    X[3::50, 0], X[4::50, 1], X[5::50, 2] = np.inf, -np.inf, -np.nan
    parts, walker, leaves = LAYOUTS[layout](X), Walker(trees), np.empty((n_rows, 1), np.int32)
    expected = leaves_by_numpy(trees, np.column_stack(parts).astype(np.float64))
    walker.find_leaves(NumericReader(parts), range(1), leaves, 2)
    assert_array_equal(leaves, expected)
    assert_array_equal(walker.sum_by_row(NumericReader(parts), range(1), 2).T, trees.value[expected[:, 0]])


def leaves_by_numpy(trees, X):
    roots, expected = trees.tree_starts[:-1], np.zeros((len(X), trees.n_trees), np.int32)
    while (splits := trees.feature[nodes := roots + expected] >= 0).any():
        values = np.take_along_axis(X, trees.feature[nodes], axis=1)
        goes_left = np.where(np.isnan(values), trees.missing_left[nodes] == 1, values <= trees.threshold[nodes])
        expected = np.where(splits, trees.left[nodes] + ~goes_left, expected)
    return expected
