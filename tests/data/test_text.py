"""Numbers and dates that are held as text have one reading, in a frame, in batches and in a CSV file."""

import csv
import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import boostcore
from boostcore.data.files.reader import Roles, labelled_rows
from boostcore.data.tables.containers import read_table
from boostcore.data.tables.encoding import encode_column
from boostcore.data.tables.schema_inference import infer_schema
from boostcore.schema import Kind


def in_python(cells, _):
    table = read_table({"x": cells})
    (feature,) = infer_schema(table, frozenset(), 1000).features
    return None if feature.kind is Kind.CATEGORY else encode_column(table.column(0), feature).tolist()


def in_a_file(cells, folder):
    with open(folder / "data.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t").writerows([("x", "y"), *((cell, 1) for cell in cells)])
    (batch,) = labelled_rows(folder / "data.csv", Roles("y"), [], None)
    return in_python(batch.values["x"], None)


@pytest.fixture(params=[in_python, in_a_file])
def read(request, tmp_path):
    """Return the values of a column, or None if it holds categories."""
    return lambda cells: request.param(cells, tmp_path)


@pytest.mark.parametrize(
    "form", ["{} EUR", "USD {}", "R$ {}", " $   {} ", "€\u00a0{}", "{}kg", "{} km/h", "{} Stück", "{} sq ft"]
)
def test_amounts_are_numbers(read, form):
    amounts = list(range(1000, 5000, 37))
    assert read([form.format(amount) for amount in amounts]) == amounts


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["(12.50)", "3", "7-", "-1e2", "\u22122"], [-12.5, 3, -7, -100, -2]),
        (["($1,200)", "-$5", "$-6", "$(7)", " $ -   ", "8"], [-1200, -5, -6, -7, 0, 8]),
        (["1.234,50 €", "2,00- €", "3 EUR"], [1234.5, -2, 3]),
        (["12%", "5.7 %", "0", "-0.1%"], [0.12, 0.057, 0, -0.001]),
        (["350,- €", "1.200,- €", "2,50 €"], [350, 1200, 2.5]),
        (["$12/mo", "$7.50/mo"], [12, 7.5]),
        (["2 days 01:00:00", "-1 days +23:00:00", "03:30.5", "1h 10m", "PT7M"], [176_400, -3600, 210.5, 4200, 420]),
        (["(12)", "950"], [-12, 950]),
        (["1,230", "950"], [1230, 950]),
        (["1 year", "2 years"], [1, 2]),
        (["1.5", "NA", "", "?", None], [1.5, np.nan, np.nan, np.nan, np.nan]),
        (["09:30", "100:00:01.5"], [34_200, 360_001.5]),
    ],
)
def test_numbers_are_read_as_they_are_meant(read, cells, expected):
    assert_array_equal(read(cells), expected)


@pytest.mark.parametrize("mark", [".", ","])
def test_plain_numbers_are_read_to_the_last_bit(read, mark):
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500)).tolist()
    assert read([repr(number).replace(".", mark) for number in numbers]) == numbers


DAYS = pd.date_range("2015-01-15", periods=400, freq="3D")
MOMENTS = DAYS + pd.to_timedelta(np.arange(400) * 211, "s")
MONTHS = pd.date_range("2001-01", periods=300, freq="MS")
SPELLINGS = [
    *((DAYS, form) for form in ["%y-%m-%d", "%y/%m/%d", "%d/%m/%y", "%m-%d-%y", "%d.%m.%y", "%d%b%Y", "%d-%b-%y"]),
    *((DAYS, form) for form in ["%A, %B %d, %Y", "%a %d %b %Y", "%Y年%m月%d日", "%Y. %m. %d.", "%dth of %B %Y"]),
    *(
        (MOMENTS, form)
        for form in ["%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M:%S %p", "%d%b%Y:%H:%M:%S", "%a %b %d %H:%M:%S %Y"]
    ),
    *((MONTHS, form) for form in ["%Y-%m", "%b-%y", "%B %Y", "%m/%Y", "%YM%m", "%Y %b"]),
    *(
        (MOMENTS, form)
        for form in ["%Y%m%dT%H%M%SZ", "%d-%b-%y %I.%M.%S.%f %p", "%Y-%m-%d-%H.%M.%S", "%Y:%m:%d %H:%M:%S"]
    ),
    (DAYS, "Mo., %d.%m.%Y 00:00 Uhr"),
    (MONTHS, "%m.%Y"),
    (MOMENTS.tz_localize("Etc/GMT-1"), "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)"),
    (MOMENTS.tz_localize("Etc/GMT-1"), "%Y/%m/%d %I:%M:%S %p GMT+1"),
    (MOMENTS.tz_localize("Etc/GMT+5"), "%Y-%m-%d %H:%M:%S EST"),
    (MOMENTS.tz_localize("Asia/Kolkata"), "%d/%b/%Y:%H:%M:%S %z"),
    (pd.date_range("2015-01-05", periods=200, freq="7D"), "%G-W%V"),
]


@pytest.mark.parametrize(("moments", "form"), SPELLINGS, ids=[form for _, form in SPELLINGS])
def test_dates_are_read_in_any_spelling(read, moments, form):
    assert read(moments.strftime(form).tolist()) == [moment.timestamp() for moment in moments]


@pytest.mark.parametrize("cell", ["2024-Q2", "Q2 2024", "1. April 2024", "1er avril 2024", "1 de abril de 2024"])
def test_quarters_and_other_languages(read, cell):
    assert read([cell]) == [datetime.datetime(2024, 4, 1, tzinfo=datetime.UTC).timestamp()]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["1st", "2nd", "3rd"],
        ["4WD", "2WD"],
        ["50-", "55-"],
        ["3G", "4G"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["500 ml", "1 l"],
        ["10-14", "15-19"],
        ["2009-10", "2010-11", "2011-12", "2012-13"],
        ["1.2.10", "1.3.11"],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCDEF"],
        [f"Store {number}" for number in range(99)],
    ],
)
def test_labels_with_digits_stay_categories(read, cells):
    assert read(cells) is None


def test_whole_numbers_held_as_text_are_codes():
    assert in_python(["1", "20", "-3", "4+"], None) is None


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "12"], "either a decimal mark or a thousands separator"),
        (["9:47", "00:34.9"], "in hours or in minutes"),
        (["45:10", "1:02:00"], "in hours or in minutes"),
        (["01/02/2024"], "either the day or the month first"),
        ([f"01/{month:02}/{year:02}" for year in range(1, 26) for month in range(1, 13)], "is ambiguous"),
        (["1.5", "2.5", "oops"], "other cells: 'oops'"),
        ([f"${number}" for number in range(50)] + ["€5"], "differ in their units"),
        ([f"{number}.5" for number in range(50)] + ["12k"], "differ in their units"),
    ],
)
def test_a_doubtful_column_is_refused(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells)


def fit(data):
    return boostcore.train(data, loss="squared_error", n_estimators=10)


@pytest.mark.parametrize("size", [7, 100])
def test_batches_read_their_text_as_one_table_does(size):
    X = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-01", periods=200).strftime("%d/%m/%Y"),
            "late fraction": [*map(str, range(199)), "0.5"],
            "late words": ["1.5"] * 10 + ["a", "b"] * 95,
        }
    )
    y = np.random.default_rng(0).normal(size=200) + np.arange(200)
    batches = boostcore.Dataset.from_batches(lambda: ((X[n : n + size], y[n : n + size]) for n in range(0, 200, size)))
    whole, in_batches = fit(boostcore.Dataset(X, y)), fit(batches)
    assert list(in_batches.categories) == ["late words"]
    typed = X.assign(day=pd.date_range("2024-01-01", periods=200))
    assert_array_equal(in_batches.predict(X), whole.predict(typed))


def test_another_unit_than_that_of_training_is_refused():
    model = fit(boostcore.Dataset({"x": [f"{number} kg" for number in range(99)]}, range(99)))
    assert model.predict({"x": ["50 kg", "50"]}).tolist() == model.predict({"x": [50, 50]}).tolist()
    with pytest.raises(TypeError, match="'50 lb', where training had the unit 'kg'"):
        model.predict({"x": ["50 lb"]})
    with pytest.raises(TypeError, match="'50', where training had the unit '%'"):
        fit(boostcore.Dataset({"x": [f"{number}%" for number in range(99)]}, range(99))).predict({"x": ["50"]})


@pytest.mark.parametrize("empty", [None, np.nan, "", pd.NaT])
@pytest.mark.parametrize("later", ["late", 3.5, pd.Timestamp("2024-01-01")])
def test_a_column_that_was_empty_may_hold_anything(empty, later, tmp_path):
    X = pd.DataFrame({"x": np.arange(50.0), "note": empty})
    fit(boostcore.Dataset(X, X.x)).save(tmp_path / "model")
    model = boostcore.load(tmp_path / "model")
    assert_array_equal(model.predict(X.assign(note=later)), model.predict(X))
    assert model.predict_row({"x": 3, "note": later}) == model.predict(X)[3]


@pytest.mark.parametrize("form", [lambda texts: {"t": texts}, lambda texts: [[text] for text in texts]])
def test_one_long_text_is_not_padded_into_every_row(form):
    texts = ["a"] * 4999 + ["b" * 5000]
    labels = pl.Series(texts)
    boostcore.Dataset(form(texts[:9]), labels[:9])
    tracemalloc.start()
    boostcore.Dataset(form(texts), labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6  # padded, the text takes 100 MB


def test_validation_rows_are_read_in_the_notation_of_training():
    days = pd.date_range("2024-01-01", periods=200)
    X, y, few = pd.DataFrame({"day": days.strftime("%d/%m/%Y")}), np.arange(200.0), slice(31, 40)
    as_text = boostcore.GradientBoostingRegressor(n_estimators=5).fit(X, y, X_val=X[few], y_val=y[few])
    typed = boostcore.GradientBoostingRegressor(n_estimators=5).fit(
        {"day": days}, y, X_val={"day": days[few]}, y_val=y[few]
    )
    assert as_text.history_ == typed.history_
