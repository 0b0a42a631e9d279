"""Names, categories, layouts, times and sparse zeros. `tests/data` has more containers, for gradient boosting."""

import copy
import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression

import boostcore
from boostcore.data.tables.encoding import encode_row
from boostcore.data.tables.targets import as_numbers
from boostcore.model.model import parts_of
from tests.hard_cases.learners import COLUMNS, N_ROWS, REFUSAL, X, Y, assert_same, each_learner, each_of

FRAMES = {"dict": dict, "pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table, "batch": pa.record_batch}
ODDLY_NAMED = dict(zip(["mass [kg]", "^名.*$", ""], X.T, strict=True))


@each_learner()
@each_of("make", FRAMES)
def test_columns_are_matched_by_name_and_extra_ones_are_ignored(learner, make):
    predict = learner.fit(make(ODDLY_NAMED), learner.y)
    assert_same(predict(make({"junk": ["x"] * N_ROWS} | dict(reversed(ODDLY_NAMED.items())))), learner.clean)
    with pytest.raises(ValueError, match=r"missing the column 'mass \[kg\]'"):
        predict(make(dict(list(ODDLY_NAMED.items())[1:])))


@pytest.mark.parametrize(
    "blend",
    [
        boostcore.BlendingRegressor([LinearRegression()]),
        boostcore.AdaBoostRegressor(estimator=LinearRegression(), weighting="resample", n_estimators=2),
    ],
)
def test_columns_are_matched_by_name_for_members_that_would_not(blend):
    frame = pd.DataFrame(COLUMNS)
    assert_array_equal(blend.fit(frame, Y).predict(frame.assign(junk=0)[["c", "junk", "b", "a"]]), blend.predict(frame))


@each_learner()
def test_a_table_without_names_must_be_as_wide_as_in_training(learner):
    with pytest.raises(ValueError, match=r"expecting 3 features|must be 3 values"):
        learner.fit(X, learner.y)(X[:, :2])


@pytest.mark.parametrize(
    "labels",
    [
        [True, False, None],
        [1.5, np.nan, -1],
        [("a", 1), "a", ("a",)],
        pd.MultiIndex.from_tuples([("a", ""), ("a", "b"), ("c", "")]),
        pd.IntervalIndex.from_tuples([(0, 2), (1, 3), (0, 9)]),
        pd.date_range("2020-01-01", periods=3, freq="12h"),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtypes", ["ddd", "dfb"])
def test_any_label_of_a_pandas_column_finds_that_column(labels, dtypes):
    frame = pd.DataFrame({name: COLUMNS[name].astype(dtype) for name, dtype in zip("abc", dtypes, strict=True)})
    frame.columns = labels
    expected = boostcore.DecisionTreeRegressor().fit(X, Y).predict(X)
    assert_array_equal(boostcore.DecisionTreeRegressor().fit(frame, Y).predict(frame), expected)


LEVELS = ["b", "d", "é", "名", "a", None]
WORDS = [LEVELS[int(code)] for code in X[:, 2]]
CATEGORIES = {
    "pandas reversed": pd.DataFrame({"word": pd.Categorical(WORDS, ["unused", *LEVELS[-2::-1]])}),
    "polars enum": pl.DataFrame({"word": pl.Series(WORDS, dtype=pl.Enum(LEVELS[-2::-1]))}),
    "polars categorical": pl.DataFrame({"word": pl.Series(WORDS, dtype=pl.Categorical)}),
    "arrow dictionary": pa.table({"word": pa.array(WORDS).dictionary_encode()}),
}


@each_learner()
def test_categories_are_matched_by_value_from_any_container(learner):
    plain = {"word": WORDS}
    predict = learner.fit(plain, learner.y)
    expected = predict(plain)
    assert len(np.unique(expected)) > 2
    for name, table in CATEGORIES.items():
        assert_same(predict(table), expected)
        if name != "polars enum":  # which has an order to learn from
            assert_same(learner.fit(table, learner.y)(plain), expected)


@each_learner()
@pytest.mark.parametrize("missing", [None, "f"])
def test_an_unseen_category_goes_the_way_of_a_missing_one(learner, missing):
    predict = learner.fit({"word": [missing if word is None else word for word in WORDS]}, learner.y)
    assert_same(predict({"word": ["c", "bb"]}), predict({"word": [None] * 2}))
    with pytest.raises(REFUSAL, match="'word' held categories"):
        predict({"word": [1.5]})


@pytest.mark.parametrize("linear", [boostcore.GradientDescentRegressor(), boostcore.ComponentwiseRegressor()])
def test_an_unseen_category_adds_nothing_to_a_linear_model(linear):
    assert_same(linear.fit({"word": WORDS}, Y).predict({"word": ["c", None]}), [linear.intercept_] * 2)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "fortran float32": np.asfortranarray(X, np.float32),
    "read-only backwards strides": np.broadcast_to(np.repeat(X[::-1], 2, axis=1)[::-1, ::2], X.shape),
    "big-endian": X.astype(">f4"),
    "unaligned": unaligned(X),
    "uint8": X.astype(np.uint8),
    "float16": X.astype(np.float16),
    "long double": X.astype(np.longdouble),
    "structured": np.rec.fromarrays(X.T, formats="i1,f8,>f4"),
    "lists": X.tolist(),
    "pandas big-endian": pd.DataFrame(X.astype(">f8")),
    "pandas nullable": pd.DataFrame(COLUMNS, index=[7] * N_ROWS).astype({"a": "Int8", "b": "double[pyarrow]"}),
}


@each_learner()
@each_of("table", LAYOUTS)
def test_every_layout_gives_the_same_model_and_is_left_untouched(learner, table):
    y, weights = learner.y, np.full(N_ROWS, 1.0)
    before = copy.deepcopy(table)
    assert_same(learner.fit(table, y, weights)(table), learner.clean)
    assert_array_equal(np.asarray(table), np.asarray(before), strict=True)
    assert_array_equal([y, weights], [learner.y, np.ones(N_ROWS)])


@each_learner(but="dense")
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_unaligned_targets_weights_and_sparse_cells_give_the_same_model(learner, kind):
    table, weights = kind(X), np.linspace(1, 2, N_ROWS)
    expected = learner.fit(table, learner.y, weights)(table)
    table.data, table.indices, table.indptr = map(unaligned, (table.data, table.indices, table.indptr))
    assert_same(learner.fit(table, unaligned(learner.y), unaligned(weights))(table), expected)


def test_compiled_loops_are_given_aligned_numbers():
    # x86 forgives an unaligned read, so that otherwise only the checked build would notice.
    schema = parts_of(boostcore.DecisionTreeRegressor().fit(X, Y).model_).schema
    for given in (encode_row(unaligned(X[0]), schema), as_numbers(unaligned(X[0]), "y")):
        assert given.flags.aligned
        assert_array_equal(given, X[0])


@each_learner()
def test_booleans_are_zeros_and_ones(learner):
    flags = X > 2
    assert_same(learner.fit(flags, learner.y)(flags), learner.fit(flags * 1.0, learner.y)(flags * 1.0))


SECONDS = (X[:, 2].astype(int) + 1_700_000_000).astype("M8[s]")
IN_TOKYO = pd.Series(SECONDS).dt.tz_localize("UTC").dt.tz_convert(datetime.timezone(datetime.timedelta(hours=9)))
WAITS = (X[:, 2].astype(int) - 3).astype("m8[h]")


@each_learner()
@pytest.mark.parametrize(
    ("times", "others"),
    [
        (SECONDS.astype("M8[ns]"), [SECONDS, SECONDS.astype(">M8[ms]"), SECONDS.tolist(), IN_TOKYO]),
        (WAITS.astype("m8[ns]"), [WAITS, WAITS.tolist(), pl.Series(WAITS.astype("m8[ms]"))]),
    ],
    ids=["dates", "durations"],
)
def test_times_are_ordered_numbers_in_any_unit_or_zone(learner, times, others):
    predict, expected = learner.fit({"when": times}, learner.y), learner.fit(X[:, 2:], learner.y)(X[:, 2:])
    for other in others:
        assert_same(predict({"when": other}), expected, 1e-6)
    with pytest.raises(REFUSAL, match="'when' held"):
        predict({"when": [1.7e9]})


def with_repeats_and_stored_zeros(matrix):
    rows, columns = np.indices(matrix.shape).reshape(2, -1)
    return sparse.coo_array((np.tile(matrix.ravel() / 2, 2), (np.tile(rows, 2), np.tile(columns, 2))))


@each_learner(but="dense")
@pytest.mark.parametrize("make", [sparse.csr_matrix, with_repeats_and_stored_zeros])
def test_a_sparse_zero_is_a_zero(learner, make):
    # Zero lies between the other values, and the first column is mostly empty.
    dense = np.column_stack([(X[:, 0] == 5) * (X[:, 1] - 2), X[:, 1:] - 2])
    predict = learner.fit(dense, learner.y)
    assert_same(predict(make(dense)), predict(dense))
    if learner.has("trees"):  # descent takes other steps where it does not centre a column
        assert_same(learner.fit(make(dense), learner.y)(dense), predict(dense))
