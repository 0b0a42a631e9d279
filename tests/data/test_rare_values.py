"""Bins keep tails, gaps and rare values apart, whatever the sample for thresholds happens to hold."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import boostcore
from boostcore.data.binning.extremes import extreme_values
from boostcore.data.binning.thresholds import choose_thresholds
from boostcore.data.dataset import state_of
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.reference import binning as reference

SEEDS = st.integers(0, 10**6)


def awkward_column(seed, n_rows):
    """Skewed values in clusters, with some frequent values, far codes and missing ones."""
    rng = np.random.default_rng(seed)
    values = (rng.lognormal(size=n_rows) + 100 * rng.integers(0, 3, n_rows)).round(rng.integers(1, 6))
    for value in [*rng.choice(values, 12), -9999, np.inf, np.nan]:
        values[rng.random(n_rows) < rng.uniform(0, 0.03)] = value
    return values


@given(seed=SEEDS, max_bins=st.sampled_from([16, 64, 255]))
def test_thresholds_equal_their_twin_on_awkward_columns(seed, max_bins):
    values = awkward_column(seed, 3000)
    assert choose_thresholds(values, max_bins).tolist() == reference.choose_thresholds(values.tolist(), max_bins)


@given(seed=SEEDS, n_sampled=st.sampled_from([0, 40, 600]), n_zeros=st.sampled_from([0, 30]))
def test_each_extreme_value_that_a_sample_lacks_joins_it_as_one_row(seed, n_sampled, n_zeros):
    values = awkward_column(seed, 1000).tolist()
    sample, extremes = values[:n_sampled], reference.extreme_values([*values, 0.0])
    rows = sample + [0.0] * n_zeros
    expected = reference.choose_thresholds([*rows, *set(extremes).difference(rows)], 255)
    assert choose_thresholds(np.array(sample), 255, n_zeros, np.array(extremes)).tolist() == expected


@given(seed=SEEDS, n_rows=st.sampled_from([1, 200, 9000]), n_threads=st.integers(1, 3))
def test_extreme_values_equal_their_twin(seed, n_rows, n_threads):
    values = awkward_column(seed, n_rows)
    columns = (
        [values, np.sort(values), -np.sort(values), np.floor(values / 50), values.astype(np.float32)]
        if n_rows > 1
        else [values]
    )
    found = extreme_values(NumericReader(columns), n_threads)
    assert [each.tolist() for each in found] == [reference.extreme_values(each.tolist()) for each in columns]


def is_alone_in_its_bin(value, values):
    bins = np.searchsorted(choose_thresholds(values, 255), values)
    return set(values[bins == bins[values == value][0]]) == {value}


@pytest.mark.parametrize(("code", "n_rows"), [(-9999, 1), (-9999, 30), (999, 3), (50, 2), (0.5, 40), (0.5, 20_000)])
def test_a_code_has_a_bin_of_its_own_at_an_end_in_a_gap_or_among_real_values(code, n_rows):
    real = np.random.default_rng(0).uniform(size=50_000) + np.arange(50_000) % 2 * 100
    assert is_alone_in_its_bin(code, np.append(real, [code] * n_rows))


@pytest.mark.parametrize("n_beyond", [5, 12, 30, 77, 200])
@pytest.mark.parametrize("side", [1, -1])
def test_some_threshold_lies_near_any_rule_in_a_tail(n_beyond, side):
    values = np.random.default_rng(0).normal(size=60_000)
    rows_beyond = np.array([(side * values > side * each).sum() for each in choose_thresholds(values, 255)])
    assert np.abs(np.log(rows_beyond / n_beyond)).min() < np.log(1.3)


def in_batches(X, y):
    return boostcore.Dataset.from_batches(
        lambda: ((X[at : at + 70_000], y[at : at + 70_000]) for at in range(0, len(y), 70_000))
    )


@pytest.mark.parametrize(
    "make", [boostcore.Dataset, in_batches, lambda X, y: boostcore.Dataset(scipy.sparse.csr_array(X), y)]
)
def test_values_that_the_sample_misses_get_their_bins(make):
    rng, n_rows = np.random.default_rng(0), 700_000
    X = np.zeros((n_rows, 7))
    X[:, 5], X[:, 6] = rng.integers(0, 2, n_rows) * 2, rng.uniform(size=n_rows)
    rare = rng.choice(n_rows, 7, replace=False)
    X[rare, np.arange(7)] = [1] * 6 + [-9999]
    y = np.isin(np.arange(n_rows), rare) * 100.0
    plain = {"min_samples_leaf": 1, "l2_regularization": 0, "max_features": 1.0, "split_subsample": 1.0}
    data = make(X, y)
    assert_array_equal(state_of(data).binning.thresholds[5], [0.5, 1.5])
    assert state_of(data).binning.same_as(state_of(boostcore.Dataset(X, y)).binning)
    model = boostcore.train(data, loss="squared_error", n_estimators=1, learning_rate=1, growth="best_first", **plain)
    assert model.predict(X[np.delete(rare, 5)]) == pytest.approx(100)
