import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boostcore.numerics.quantiles import select


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.integers(1, 4)), min_size=2, max_size=40), st.floats(0.01, 1))
def test_selection_equals_sorting_the_repeated_rows(rows, level):
    values, weights = np.array(rows).T
    groups = np.arange(len(rows)) % 2
    repeated = [np.sort(np.repeat(values[group::2], weights[group::2].astype(int))) for group in (0, 1)]
    wanted = np.ceil([level * len(each) for each in repeated])
    expected = [each[int(rank) - 1] for each, rank in zip(repeated, wanted, strict=True)]
    assert select(values, weights, groups, wanted).tolist() == expected
