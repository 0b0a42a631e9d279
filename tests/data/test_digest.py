import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boostcore.data.binning.digest import digest_rows
from boostcore.data.tables.numeric_reader import NumericReader
from boostcore.reference import randomness as reference


@given(seed=st.integers(0, 2**32), n_rows=st.integers(0, 700), first=st.integers(0, 2**40))
def test_the_digest_equals_its_twin(seed, n_rows, first):
    rng = np.random.default_rng(seed)
    X, numbers = rng.normal(size=(n_rows, 2)).round(seed % 3), first + np.arange(n_rows)
    expected = reference.digest_rows(X.tolist(), numbers.tolist())
    assert digest_rows(NumericReader([X]), first, 2) == digest_rows(NumericReader([X]), numbers, 1) == expected


def test_swapped_rows_swapped_columns_and_flipped_signs_change_it():
    X = np.arange(1.0, 9).reshape(4, 2)
    assert len({digest_rows(NumericReader([each]), 0, 1) for each in (X, X[::-1], X[:, ::-1], -X)}) == 4
