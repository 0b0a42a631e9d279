"""Each kernel against its twin."""

import dataclasses
import inspect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from boostcore import kernels, reference

seeds = st.integers(0, 10**6)
scales = st.sampled_from([1e-50, 1.0, 1e50])
criteria = st.sampled_from(["gini", "entropy", "error", "squared_error"])
CLASS_LOSSES = ["log_loss", "exponential", "hinge"]
LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie", *CLASS_LOSSES]


def both(name, *arguments, **options):
    return getattr(kernels, name)(*arguments, **options), getattr(reference, name)(*arguments, **options)


def random_bins(rng, n_rows, n_columns=3):
    """Columns with gaps between their bins, some with missing values."""
    levels = [rng.choice(256, rng.integers(1, 12)) for _ in range(n_columns)]
    return np.column_stack([rng.choice(np.append(each, [0] * rng.integers(2)), n_rows) for each in levels]).astype("u1")


def random_weights(rng, n_rows):
    weights = rng.uniform(0.1, 2, n_rows) * (rng.random(n_rows) < 0.9)
    weights[0] = 1
    return weights


def random_task(seed, criterion):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(1, 80)
    targets = rng.normal(size=n_rows) if criterion == "squared_error" else rng.integers(0, 3, n_rows)
    return random_bins(rng, n_rows), targets, random_weights(rng, n_rows)


def assert_same_tree(ours, twin, node=0, twin_node=0):
    for name in ("column", "bin", "missing_left"):
        assert getattr(ours, name)[node] == getattr(twin, name)[twin_node]
    assert ours.weight[node] == pytest.approx(twin.weight[twin_node], rel=1e-12, abs=0)
    assert ours.gain[node] == pytest.approx(twin.gain[twin_node], abs=1e-10 * ours.weight[0])
    assert_allclose(ours.values[node], twin.values[twin_node], atol=1e-12)
    for side in range(2 * (ours.column[node] >= 0)):
        assert_same_tree(ours, twin, ours.left[node] + side, twin.left[twin_node] + side)


def test_every_kernel_has_a_twin():
    assert [name for name in kernels.__all__ if name.islower()] == reference.__all__


@pytest.mark.parametrize("name", reference.__all__)
def test_a_twin_has_the_same_signature(name):
    ours, twin = (inspect.signature(getattr(module, name)).parameters.values() for module in (kernels, reference))
    assert [(each.name, each.kind, each.default) for each in ours] == [(e.name, e.kind, e.default) for e in twin]


@given(seed=seeds, max_bins=st.sampled_from([2, 17, 255]), dtype=st.sampled_from([np.float32, np.float64]))
def test_bin_columns(seed, max_bins, dtype):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2, rng.integers(1, 600), 3)).round(rng.integers(4)).astype(dtype)
    X = np.where(rng.random(X.shape) < 0.1, rng.choice([np.nan, np.inf, -np.inf], X.shape).astype(dtype), X)
    (bins, thresholds), (twin_bins, twin_thresholds) = both("bin_columns", X[0], max_bins=max_bins)
    assert (bins.tolist(), thresholds.tolist()) == (twin_bins, twin_thresholds)
    (bins, _), (twin_bins, _) = both("bin_columns", X[1], thresholds)
    assert bins.tolist() == twin_bins


@given(seed=seeds, scale=st.sampled_from([0, 1e-300, 1.0, 1e90]), listed=st.booleans())
def test_build_histogram(seed, scale, listed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(1, 200)
    bins, rows = random_bins(rng, n_rows, rng.choice([1, 3, 35])), rng.integers(0, n_rows, rng.integers(50))
    gradients, hessians = rng.normal(size=n_rows) * scale, rng.random(n_rows) * scale
    ours, twin = both("build_histogram", bins, gradients, hessians, rows if listed else None)
    assert_allclose(ours, twin, rtol=0, atol=1e-10 * min(scale, 1e90))
    assert_array_equal(ours[..., 2], np.array(twin)[..., 2])


@given(seed=seeds, scale=scales, penalty=st.sampled_from([0, 3]))
def test_best_split(seed, scale, penalty):
    rng = np.random.default_rng(seed)
    bins = random_bins(rng, 100)
    histogram = kernels.build_histogram(bins, rng.normal(size=100) * scale, rng.random(100) * scale)
    limits = dict.fromkeys(["min_hessian_leaf", "l1_regularization", "l2_regularization"], penalty * scale / 4)
    ours, twin = both("best_split", histogram, min_samples_leaf=1 + penalty, **limits)
    assert (ours is None) == (twin is None)
    if ours:
        assert dataclasses.astuple(ours) == pytest.approx(dataclasses.astuple(twin), rel=1e-9, abs=0)


@given(seed=seeds, scale=scales)
def test_best_stump(seed, scale):
    bins, labels, weights = random_task(seed, "error")
    ours, twin = both("best_stump", bins, labels, weights * scale)
    assert dataclasses.astuple(ours) == pytest.approx(dataclasses.astuple(twin), rel=1e-12)
    assert ours.predict(bins).tolist() == twin.predict(bins)


@given(
    seed=seeds,
    scale=scales,
    criterion=criteria,
    limits=st.sampled_from([{}, {"max_depth": 2}, {"max_leaf_nodes": 5}, {"min_samples_leaf": 6}]),
)
def test_fit_tree(seed, scale, criterion, limits):
    bins, targets, weights = random_task(seed, criterion)
    ours, twin = both("fit_tree", bins, targets, weights * scale, criterion=criterion, **limits)
    assert_same_tree(ours, twin)
    unseen = np.random.default_rng(seed).integers(0, 256, (50, 3), np.uint8)
    assert_allclose(ours.values[ours.apply(unseen)], np.array(twin.values)[twin.apply(unseen)], atol=1e-12)


@given(seed=seeds, criterion=criteria, alpha=st.sampled_from([0, 0.003, 0.02, 10]))
def test_prune_tree(seed, criterion, alpha):
    tree = kernels.fit_tree(*random_task(seed, criterion), criterion=criterion)
    assert_same_tree(*both("prune_tree", tree, alpha))


@given(seed=seeds, loss=st.sampled_from(LOSSES[:4]))
def test_refit_leaves_however_light_a_leaf(seed, loss):
    rng = np.random.default_rng(seed)
    leaves = rng.integers(0, 6, 40)
    weights = random_weights(rng, 40) * 1e-40**leaves
    options = {"n_nodes": 8, "loss": loss, "quantile": 0.8, "huber_delta": 0.7}
    assert_allclose(*both("refit_leaves", leaves, rng.normal(size=40), weights, **options), atol=1e-9)


@given(seed=seeds, step=st.sampled_from([-1.0, 0.3, 2000.0]), dtype=st.sampled_from([bool, float]))
def test_reweight(seed, step, dtype):
    rng = np.random.default_rng(seed)
    losses = (rng.random(30) * rng.integers(2, size=30)).astype(dtype)
    assert_allclose(*both("reweight", rng.normal(size=30), losses, step), rtol=1e-14)


def random_descent(rng, loss, penalty):
    X = rng.normal(size=(30, rng.integers(1, 12))).astype(rng.choice(["f4", "f8"]), order=rng.choice(["C", "F"]))
    targets = rng.integers(0, 2, 30) if loss in CLASS_LOSSES else rng.uniform(0.1, 3, 30)
    options = {"loss": loss, "quantile": 0.7, "huber_delta": 0.4, "tweedie_power": 1.3}
    options |= {"l1_regularization": penalty, "l2_regularization": 2 * penalty, "weights": random_weights(rng, 30)}
    return (X, targets, rng.normal(size=X.shape[1] + 1) / 10), options


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", [0, 0.2])
def test_batch_step(loss, penalty):
    arrays, options = random_descent(np.random.default_rng(LOSSES.index(loss)), loss, penalty)
    (ours, our_loss), (twin, twin_loss) = both("batch_step", *arrays, learning_rate=0.3, **options)
    assert_allclose([*ours, our_loss], [*twin, twin_loss], atol=1e-12)


@given(seed=seeds, loss=st.sampled_from(LOSSES), penalty=st.sampled_from([0, 0.2]), batch_size=st.integers(1, 30))
def test_sgd_pass(seed, loss, penalty, batch_size):
    rng = np.random.default_rng(seed)
    arrays, options = random_descent(rng, loss, penalty)
    rate = rng.random(-(-70 // batch_size)) / 100 if seed % 2 else 0.01
    order = rng.integers(0, 30, 70)
    assert_allclose(*both("sgd_pass", *arrays, order, learning_rate=rate, batch_size=batch_size, **options), atol=1e-12)


@given(seed=seeds, scale=scales, shift=st.sampled_from([0, 5]))
def test_componentwise_step(seed, scale, shift):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 10)) * [scale, 0, *[1] * 8]
    ours, twin = both("componentwise_step", X, rng.normal(size=40) + shift, random_weights(rng, 40))
    assert ours == pytest.approx(twin, rel=1e-10, abs=0)
    assert (ours[0] == 10) or not shift
