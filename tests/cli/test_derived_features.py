"""The commands on models that derive features."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import boostcore
from tests.model.given_recipes import ALL_RECIPES, RECIPES, fit, orders, searching_finds

X, Y = orders(600)
TRAIN = "train orders.csv --target y --output model"


@pytest.fixture(autouse=True)
def saved_orders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=Y).to_csv("orders.csv", index=False)


def predictions(printed):
    return list(map(float, printed.out.split()[1:]))


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
@pytest.mark.parametrize("notes", [["Word0, and\n“WORD1”!", "  word0 word2 ", "", None], ["12", "7.5", "1e3", "0"]])
def test_predict_reads_text_and_dates_as_python_does(command, name, notes):
    model = fit(X, Y, ALL_RECIPES, n_estimators=30)
    model.save("model")
    rows = orders(200, seed=1)[0]
    for table in (rows, rows[:4].assign(note=notes)):
        table.to_csv(name, index=False) if name.endswith("csv") else table.to_parquet(name)
        assert_array_equal(predictions(command(f"predict model {name}")), model.predict(table))


def test_predict_reads_columns_that_only_derived_features_use(command):
    table = X[["placed", "note"]].dropna()
    y = 8 * (table.placed.dt.day_of_week > 4) + 4 * table.note.str.contains("word0")
    recipes = [RECIPES["calendar"][1], *RECIPES["words"]]
    recipes = [each._replace(keys=(each.keys[0]._replace(feature=at),)) for at, each in enumerate(recipes)]
    model = fit(table, y, recipes, growth="best_first", max_leaf_nodes=4, max_features=1.0, n_estimators=3)
    assert set(model.nodes()["feature_name"]) == {"weekday(placed)", "words(note)", None}
    model.save("model")
    table.to_csv("new.csv", index=False)
    assert_array_equal(predictions(command("predict model new.csv")), model.predict(table))


def test_train_lists_the_best_derived_features_and_inspect_lists_all(command):
    with searching_finds(ALL_RECIPES[:12]):
        report = command(TRAIN).out
    derived = pd.DataFrame(boostcore.load("model").derived_features()).sort_values("gain", ascending=False)
    best, total = derived.iloc[0], boostcore.load("model").nodes()["gain"].sum()
    lines = report.partition("Derived features")[2].splitlines()[1:]
    assert lines[0].split() == f"{best['name']} {best.family} {best.gain / total:.1%}".split()
    assert lines[10:] == ["  and 2 more, which `boostcore inspect` lists"]
    features, _, listed = command("inspect model").out.partition("Derived features")
    assert all(f"  {name}  " in listed for name in derived["name"])
    assert ["note", "free", "text"] in [line.split()[:3] for line in features.splitlines()]


@pytest.mark.parametrize(
    ("flags", "families"),
    [
        ("--derived-features calendar", ["calendar"]),
        ("--derived-features words,calendar", ["calendar", "words"]),
        ("--set derived_features=counts", ["counts"]),
        ("--effort quick --derived-features auto", ["calendar", "words", "projections", "arithmetic"]),
        ("--derived-features false", None),
        ("--derived-features none", None),
    ],
)
def test_flags_choose_the_families_that_are_tried(command, flags, families):
    with searching_finds([]) as search:
        assert "Derived" not in command(f"{TRAIN} {flags}").out
    assert (list(search.call_args.args[2]) if search.called else None) == families


def test_mistaken_flags_are_told(command):
    assert "a list from calendar, words" in command(f"{TRAIN} --derived-features dates", status=1).err
    assert (
        "--effort and --set effort disagree" in command(f"{TRAIN} --effort quick --set effort=thorough", status=1).err
    )
    assert "invalid choice" in command(f"{TRAIN} --effort great", status=2).err
