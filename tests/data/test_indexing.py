"""Looking up and counting on threads, against the twins."""

import numpy as np
import pytest

from boostcore.data.tables.indexing import MIN_PLACES, count, sum_taken, take, take_each
from boostcore.data.tables.targets import class_positions, find_classes
from boostcore.reference import binning as reference

N_PLACES = 10 * MIN_PLACES + 3


def random_places(dtype, length, seed=0):
    lowest = -length if np.dtype(dtype).kind == "i" else 0
    return np.random.default_rng(seed).integers(lowest, length, N_PLACES).astype(dtype)


@pytest.mark.parametrize("place_type", ["i1", "u2", ">i4", "i8"])
def test_take_on_threads_equals_its_twin_for_items_of_any_type_and_stride(place_type):
    items, places = np.random.default_rng(1).uniform(0, 100, 200), random_places(place_type, 100)
    arrays = [items.astype(dtype)[::-2] for dtype in ["u1", "f2", ">f4", "i8", "O", "U5"]]
    for array, taken in zip(arrays, take_each(arrays, places, 3), strict=True):
        assert taken.dtype == array.dtype
        assert taken.tolist() == reference.take(array.tolist(), places.tolist())


def test_sum_taken_on_threads_equals_its_twin():
    tables = [np.random.default_rng(length).integers(-(2**60), 2**60, length) for length in (1, 256, 700)]
    places = [random_places("i8", 1), random_places("u1", 256), random_places("i2", 700)]
    expected = reference.sum_taken([each.tolist() for each in tables], [each.tolist() for each in places])
    assert sum_taken(tables, places, 3).tolist() == expected


@pytest.mark.parametrize("n_places", [0, 5, N_PLACES])
def test_count_on_threads_equals_its_twin(n_places):
    places = random_places("i1", 50)[:n_places]
    assert count(places, 50, 3).tolist() == reference.count(places.tolist(), 50)


@pytest.mark.parametrize("stray", [-11, 10, 2**63 - 1])
def test_threads_refuse_a_place_out_of_bounds(stray):
    table, places = np.arange(10), np.append(random_places("i8", 10), stray)
    for call in (lambda: take(table, places, 2), lambda: count(places, 10, 2), lambda: sum_taken([table], [places], 2)):
        with pytest.raises(IndexError):
            call()


def test_a_mask_is_not_taken_for_places():
    with pytest.raises(TypeError, match="integers"):
        take(np.arange(N_PLACES), np.ones(N_PLACES, bool))


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [([0, 3, 7], "i8"), ([-1, 0, 1], "i1"), ([0, 1, 127], "i1"), ([2, 254, 255], "u1"), ([1, 2, 10**12], ">i8")],
)
def test_whole_labels_get_their_places_among_the_classes(labels, dtype):
    positions = random_places("u1", 3)
    target = np.array(labels, dtype)[positions]
    classes = find_classes(target, n_threads=3)
    assert classes.tolist() == labels
    assert np.array_equal(class_positions(target, classes, n_threads=3), positions)
    with pytest.raises(ValueError, match=f"The label {labels[1]} does not occur"):
        class_positions(target, classes[::2])
