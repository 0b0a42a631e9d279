"""The short way to a pandas frame's numbers."""

import numpy as np
import pandas as pd
import pytest

from boostcore.data.tables import read_table

MATRIX = np.arange(12.0).reshape(4, 3)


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
