import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boostcore

WORDS = ["b", "d", "東京", None, "a"] * 40
y = np.tile([1.0, 7, 3, 5, 9], 40)


def fit(X, y=y, **binning):
    return boostcore.train(boostcore.Dataset(X, y, **binning), loss="squared_error", n_estimators=40, learning_rate=0.5)


def in_chunks(words):
    return pa.chunked_array([pa.array(part, pa.string()).dictionary_encode() for part in (words[:2], words[2:])])


ORDER = ["東京", "unused", "d", "c", "b", "a"]
CONTAINERS = {
    "list": lambda words: {"a": words},
    "numpy strings": lambda words: {"a": np.array(words, np.dtypes.StringDType(na_object=None))},
    **{
        f"pandas {dtype}": lambda words, dtype=dtype: pd.DataFrame({"a": pd.Series(words, dtype=dtype)})
        for dtype in ["object", "string", "category", pd.ArrowDtype(pa.string())]
    },
    "pandas reversed": lambda words: pd.DataFrame({"a": pd.Categorical(words, ORDER)}),
    "pandas dictionary": lambda words: pa.table({"a": in_chunks(words)}).to_pandas(types_mapper=pd.ArrowDtype),
    **{
        f"polars {name}": lambda words, dtype=dtype: pl.DataFrame({"a": pl.Series(words, dtype=dtype)})
        for name, dtype in [("string", pl.String), ("categorical", pl.Categorical)]
    },
    "arrow": lambda words: pa.table({"a": pa.array(words, pa.large_string())}),
    "arrow view": lambda words: pa.table({"a": pa.array(words, pa.string_view())}),
    "arrow from polars": lambda words: pa.table(pl.DataFrame({"a": pl.Series(words, dtype=pl.Categorical)})),
    "arrow dictionary": lambda words: pa.table({"a": in_chunks(words)}),
}


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_categories_are_matched_by_value_and_unseen_ones_are_missing(make):
    model = fit(make(WORDS))
    assert model.categories == {"a": ("a", "b", "d", "東京")}
    assert_array_equal(model.predict({"a": WORDS}), fit({"a": WORDS}).predict({"a": WORDS}))
    assert_allclose(model.predict(make(["東京", "c", None, "b"])), [3, 5, 5, 1], atol=1e-3)
    assert fit(make(WORDS), sample_weight=y != 7).categories == {"a": ("a", "b", "東京")}
    assert_allclose(model.predict(make([None])), [5], atol=1e-3)
    assert model.predict(make([])).shape == (0,)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": pd.cut([1, 2, 3, np.nan, 4] * 40, 4)}),
        pd.DataFrame({"a": pd.Categorical(pd.to_datetime(["2020", "2021", "2022", None, "2023"] * 40))}),
        pd.DataFrame({"a": pd.Categorical([1, "1", 2.5, None, "x"] * 40)}),
        pa.table({"a": pa.array([10, 20, 30, None, 40] * 40).dictionary_encode()}),
        pl.DataFrame({"a": [b"a", b"\xff", b"c", None, b"d"] * 40}),
        pl.DataFrame({"a": [2**60, 2**60 + 1, 2**60 + 2, None, 2**60 + 3] * 40}),
        {"a": [0.5, np.inf, 2.0, np.nan, -1.0] * 40},
    ],
)
def test_a_category_may_be_of_any_type(table):
    model = fit(table, categorical_features=["a"])
    assert len(model.categories["a"]) == 4
    assert_allclose(model.predict(table), y, atol=1e-3)


@pytest.mark.parametrize("listed", [["b"], [1], [False, True], np.array([1]), pd.Index(["b"])])
def test_categorical_features_takes_names_positions_or_a_mask(listed):
    model = fit({"a": np.zeros(200), "b": y.astype(int)}, categorical_features=listed)
    assert model.categories == {"b": (1, 3, 5, 7, 9)}
    assert_allclose(model.predict([[0.0, 7.0]]), [7], atol=1e-3)


@pytest.mark.parametrize(
    ("listed", "message"), [("a", "must be a list"), (["z"], "lists 'z'"), ([1], "lists 1"), ([True] * 2, "mask of 2")]
)
def test_categorical_features_must_name_columns(listed, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit({"a": y}, categorical_features=listed)


def test_a_categorical_series_in_a_mapping_stays_categorical():
    assert fit({"a": pd.Series(y, dtype="category")}).categories == {"a": (1, 3, 5, 7, 9)}


def test_max_categories_keeps_the_most_frequent():
    assert fit({"a": list("zzzyyx")}, np.arange(6), max_categories=2).categories == {"a": ("y", "z")}


@pytest.mark.parametrize(("trained", "given"), [(WORDS, [7]), (y, ["seven"])])
def test_text_in_place_of_numbers_or_the_reverse_is_an_error(trained, given):
    with pytest.raises(TypeError, match=r"Column 'a' held .* but now"):
        fit({"a": trained}).predict({"a": given})


def test_the_error_says_that_a_code_has_become_a_number():
    with pytest.raises(TypeError, match="such as '0' in training, but now holds the number 1"):
        fit({"a": ["0", "1"] * 100}).predict({"a": np.array([1])})


@pytest.mark.parametrize("given", ["St Agn\u00e8s ", "ST AGN\u00c8S", "St\u00a0Agn\u00e8s", "St Agne\u0300s"])
def test_another_spelling_of_a_category_is_that_category(given):
    model = fit({"a": ["St Agn\u00e8s", "d", "f", None, "g"] * 40})
    assert_allclose(model.predict({"a": ["new", given, given + " ", "d"]}), [5, 1, 1, 7], atol=1e-4)
    assert model.predict_row({"a": given}) == pytest.approx(1, abs=1e-4)


def test_blank_text_is_missing():
    model = fit({"a": ["b", "d", "f", "", "g"] * 40})
    assert model.categories == {"a": ("b", "d", "f", "g")}
    assert_allclose(model.predict({"a": [None, " ", ""]}), [5, 5, 5], atol=1e-4)


def test_a_postcode_is_known_without_its_zeros():
    model = fit({"a": ["00501", "02134", "10001", None, "90210"] * 40})
    assert_allclose(model.predict({"a": ["501", "2134", "502", "501.0", "\ufeff10001"]}), [1, 7, 5, 1, 3], atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_new_category_and_spellings_that_were_both_seen_stay_apart():
    model = fit({"a": ["b", "B", "b ", None, "g"] * 40})
    assert_allclose(model.predict({"a": ["b", "B", "b ", "new", " b", "B "]}), [1, 7, 3, 5, 1, 7], atol=1e-4)
