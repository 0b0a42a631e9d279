"""The short way to a pandas frame's numbers."""

import numpy as np
import pandas as pd
import pytest

from boostcore.data.tables.containers import read_table

MATRIX = np.arange(12.0).reshape(4, 3)


@pytest.fixture(autouse=True, params=["private", "public"])
def way_to_the_columns(request, monkeypatch):
    if request.param == "public":
        monkeypatch.delattr(pd.DataFrame, "_iter_column_arrays", raising=False)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(MATRIX, columns=[2, 0, 1]),
        pd.DataFrame(MATRIX).iloc[::-1, ::-1],
        pd.concat([pd.Series(column, name=name) for name, column in zip("abc", MATRIX.T, strict=True)], axis=1),
        pd.DataFrame({"a": [2**60 + 1, 3], "b": [0.5, np.nan], "c": [True, False]}),
    ],
)
def test_columns_keep_their_values_and_are_not_copied(frame):
    table = read_table(frame)
    for position in range(3):
        values, expected = table.column(position).values, frame.iloc[:, position].to_numpy()
        np.testing.assert_array_equal(values, expected, strict=True)
        assert np.shares_memory(values, expected)


@pytest.mark.parametrize("positions", [[0, 1, 2], [2, 0, 1], [0, 2], [1]])
@pytest.mark.parametrize("types", [{}, {1: np.int8}])
def test_several_columns_come_in_the_order_asked_for(positions, types):
    parts = read_table(pd.DataFrame(MATRIX).astype(types) if types else pd.DataFrame(MATRIX)).plain_numbers(positions)
    np.testing.assert_array_equal(np.column_stack(parts), MATRIX[:, positions])


def test_a_column_of_another_type_matters_only_if_it_is_asked_for():
    table = read_table(pd.DataFrame({"a": [1.5, 2.5], "b": pd.array([1, None], "Int64")}))
    assert table.plain_numbers([0, 1]) is None
    np.testing.assert_array_equal(table.plain_numbers([0]), [[1.5, 2.5]])


def test_a_categorical_column_keeps_its_unused_categories_and_their_order():
    table = read_table(pd.DataFrame({"a": [1.5, 2.5], "b": pd.Categorical(["x", None], ["z", "x"])}))
    levels = table.categorical(1)
    assert (levels.positions.tolist(), levels.levels) == ([1, -1], ["z", "x"])
    assert table.categorical(0) is None


def test_columns_stay_in_place_when_one_is_later_taken_from_the_frame():
    frame = pd.DataFrame(MATRIX, columns=list("abc"))
    table = read_table(frame)
    frame.pop("a")
    np.testing.assert_array_equal(table.column(1).values, MATRIX[:, 1])
