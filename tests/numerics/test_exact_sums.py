import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostcore.numerics.exact_sums import Summariser, sum_by_group, summarise
from boostcore.numerics.random import Purpose, are_drawn, stream_key, uniforms
from boostcore.reference import randomness, sampling


@given(seed=st.integers(0, 10**6), n_values=st.integers(1, 30_000), scale=st.sampled_from([0, 1e-200, 1, 1e200]))
def test_a_summary_equals_its_twin_in_any_order_on_any_threads(seed, n_values, scale):
    values = np.random.default_rng(seed).standard_cauchy(n_values) * scale
    expected = sampling.summarise(values.tolist())
    changing, constant = np.full(n_values, 1e-30), values.copy()
    summariser = Summariser([changing, constant], 3, constant=[1])
    summariser.update()
    changing[:] = np.sort(values)
    summariser.update()
    for summary in [summarise(values), summariser.summary(0), summariser.summary(1)]:
        assert (summary.largest, summary.size, summary.total) == expected
    assert expected.total == pytest.approx(math.fsum(values), rel=1e-14, abs=0)


def test_groups_sum_as_numpy_sums_them():
    rng = np.random.default_rng(0)
    values, groups = rng.normal(size=1000), rng.integers(0, 7, 1000)
    np.testing.assert_allclose(sum_by_group(values, groups, 9), np.bincount(groups, values, 9), atol=1e-10)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_an_error(bad):
    with pytest.raises(OverflowError, match="too large for float64"):
        summarise(np.array([1.0, bad]))


def test_random_numbers_are_splitmix64_and_equal_their_twins():
    # The generator's published outputs for the seed 1234567.
    assert [randomness.draw(1234567, number) for number in range(2)] == [6457827717110365317, 3203168211198807973]
    key = stream_key(2**64 - 1, Purpose.FOLDS, 5)
    assert key == randomness.stream_key(2**64 - 1, randomness.FOLDS, 5)
    assert uniforms(key, 100).tolist() == [randomness.uniform(key, number) for number in range(100)]
    assert are_drawn(key, 100, 0.3).tolist() == [randomness.uniform(key, number) < 0.3 for number in range(100)]
    assert np.array_equal(are_drawn(key, np.arange(0, 100, 3), 0.3), are_drawn(key, 100, 0.3)[::3])
