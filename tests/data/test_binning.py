import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostcore.data.binning.binner import Binner, empty_bins
from boostcore.data.binning.thresholds import choose_thresholds
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.reference import binning as reference


@given(
    values=st.lists(st.floats() | st.sampled_from([0.0, -0.0, 1.0]), min_size=1, max_size=80),
    max_bins=st.integers(2, 40),
)
def test_thresholds_and_bins_equal_their_twins_on_any_floats(values, max_bins):
    thresholds = choose_thresholds(np.array(values), max_bins)
    assert thresholds.tolist() == reference.choose_thresholds(values, max_bins)
    probes = values + thresholds.tolist()
    bins = empty_bins(1, len(probes))
    Binner([0], [thresholds]).bin_cells(NumericReader([np.array(probes)]), bins, 1)
    assert bins[0].tolist() == [reference.bin_value(value, thresholds.tolist()) for value in probes]


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", ">f4"])
def test_cells_of_every_type_and_stride_bin_as_their_values_do(dtype):
    matrix = np.random.default_rng(0).integers(-300, 300, size=(3001, 5)).astype(dtype)[::-2, ::2]
    thresholds = [choose_thresholds(column, 255) for column in matrix.T]
    bins = empty_bins(3, len(matrix))
    Binner(range(3), thresholds).bin_cells(NumericReader([matrix]), bins, 2)
    assert bins.T.tolist() == reference.bin_rows(matrix.astype(float).tolist(), [each.tolist() for each in thresholds])


def test_a_very_frequent_value_takes_one_bin_and_the_rest_share_the_others_equally():
    values = np.concatenate([np.zeros(9000), np.arange(1.0, 901)])
    assert choose_thresholds(values, 10).tolist() == [0.5 + 100 * step for step in range(9)]


@given(values=st.lists(st.floats(width=32), min_size=1, max_size=40), others=st.lists(st.floats(allow_nan=False)))
def test_float32_cells_meet_float64_thresholds_exactly(values, others):
    real = np.array([value for value in values if value == value])
    with np.errstate(over="ignore", under="ignore"):
        thresholds = np.unique([*real, *np.nextafter(real, np.inf), *np.nextafter(real, -np.inf), *others[:100]])
    bins = empty_bins(1, len(values))
    Binner([0], [thresholds]).bin_cells(NumericReader([np.array(values, np.float32)]), bins, 1)
    assert bins[0].tolist() == [reference.bin_value(value, thresholds.tolist()) for value in values]
