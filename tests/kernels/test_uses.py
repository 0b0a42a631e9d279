"""The kernels put together, at sizes beyond the twins, and beside the estimators."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boostcore
from boostcore import kernels

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    y = (X**2).sum(axis=1) + rng.normal(size=1500)
    X[rng.random(X.shape) < 0.1] = np.nan
    bins, thresholds = kernels.bin_columns(X[:1000])
    return X[:1000], y[:1000], bins, X[1000:], kernels.bin_columns(X[1000:], thresholds)[0]


def test_the_adaboost_example_matches_the_estimator(table, capsys):
    example = runpy.run_path(str(ROOT / "docs/examples/adaboost_on_kernels.py"))
    X, y, bins, X_new, new_bins = table
    committee = example["fit"](bins, y > 3.4, 100)
    estimator = boostcore.AdaBoostClassifier(n_estimators=100, max_bins=255).fit(X, y > 3.4)
    assert len(committee) == 100
    assert_allclose(example["vote"](committee, new_bins), estimator.decision_function(X_new), atol=1e-10)

    example["main"]()
    ours, theirs, difference = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert ours == theirs > 0.8
    assert difference < 1e-10


def test_a_pruned_tree_matches_the_estimator(table):
    X, y, bins, X_new, new_bins = table
    tree = kernels.prune_tree(kernels.fit_tree(bins, y, criterion="squared_error"), 0.02)
    estimator = boostcore.DecisionTreeRegressor(max_bins=255, ccp_alpha=0.02).fit(X, y)
    assert 20 < len(tree.column) < 500
    assert_allclose(tree.values[tree.apply(new_bins), 0], estimator.predict(X_new), rtol=1e-12)


def test_tiny_targets_and_weights_give_the_same_tree(table):
    _, y, bins, _, _ = table
    tree = kernels.fit_tree(bins, y, criterion="squared_error", max_depth=4)
    tiny = kernels.fit_tree(bins, y * 1e-250, np.full(len(y), 1e-320), criterion="squared_error", max_depth=4)
    assert_allclose(tiny.values[tiny.apply(bins)], tree.values[tree.apply(bins)] * 1e-250)


def test_a_large_histogram_keeps_its_digits_on_any_threads_and_in_any_order():
    rng = np.random.default_rng(0)
    bins = rng.integers(0, 256, (70_000, 12), np.uint8) * (rng.random((70_000, 12)) < [1, 1, *[0.01] * 10])
    gradients, hessians = rng.normal(size=70_000), rng.random(70_000)
    histogram = kernels.build_histogram(bins, gradients, hessians, n_jobs=1)
    expected = [[np.bincount(column, each, 256) for each in (gradients, hessians, None)] for column in bins.T]
    assert_allclose(histogram, np.transpose(expected, (0, 2, 1)), rtol=0, atol=1e-7)
    assert_array_equal(kernels.build_histogram(bins, gradients, hessians, rng.permutation(70_000), n_jobs=3), histogram)


def test_a_difference_of_histograms_splits_as_its_rows_do(table):
    _, y, bins, _, _ = table
    left = bins[:, 0] <= 100
    hessians = (bins[:, 1] > 60) * 1.0
    whole, first, second = (
        kernels.build_histogram(bins, y, hessians, np.flatnonzero(m)) for m in (y == y, left, ~left)
    )
    found, expected = kernels.best_split(whole - first), kernels.best_split(second)
    assert (found.column, found.bin, found.gain) == pytest.approx((expected.column, expected.bin, expected.gain))


def test_rows_without_hessian_split_only_under_a_penalty():
    histogram = kernels.build_histogram(np.array([[1], [2]], np.uint8), np.array([-3.0, 3.0]), np.zeros(2))
    assert kernels.best_split(histogram) is None
    assert kernels.best_split(histogram, l2_regularization=2).gain == pytest.approx(9)
    assert kernels.best_split(np.zeros((2, 256, 3))) is None


def test_import_loads_each_part_when_it_is_first_used_and_no_heavy_library():
    program = """
import sys, boostcore
print("boostcore.model" in sys.modules, hasattr(boostcore, "kernel"))
print(boostcore.reference.reweight([0], [1], 1), "boostcore.model" in sys.modules)
print(boostcore.kernels.reweight.__name__, boostcore.interop.__name__)
print({"sklearn", "scipy", "pandas"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert output.splitlines() == ["False False", "([0.0], [1.0]) False", "reweight boostcore.interop", "set()"]
