"""`boostcore predict`."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import boostcore
from boostcore import interop
from boostcore.data.files import reader as files


def table(printed):
    return pd.read_csv(io.StringIO(printed.out), dtype=str, keep_default_na=False)


def predictions(printed):
    return [float(cell) for cell in table(printed).prediction]


def test_every_output_has_the_models_predictions_in_order(trained, command, monkeypatch):
    monkeypatch.setattr(files, "_MAX_BATCH_ROWS", 2048)
    many = pd.concat([trained] * 20).assign(id=[f"{row:020}" for row in range(6000)])
    many.iloc[:, ::-1].to_csv("many.csv", index=False)
    many.to_parquet("many.parquet")
    expected = {"id": many.id.tolist(), "prediction": boostcore.load("model").predict(many).tolist()}
    assert predictions(command("predict model many.csv")) == expected["prediction"]
    assert command("predict model many.csv --keep id --output out.parquet").out == ""
    assert pd.read_parquet("out.parquet").to_dict("list") == expected
    for name in ("out.csv", "out.csv.gz"):
        command(f"predict model many.parquet --keep id --output {name}")
        found = pd.read_csv(name, dtype=str)
        assert {"id": found.id.tolist(), "prediction": list(map(float, found.prediction))} == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
        lambda frame: frame.to_csv(index=False, sep="\t"),
        lambda frame: "\ufeff" + frame.to_csv(index=False, lineterminator="\r\n"),
        lambda frame: frame.to_csv(index=False).replace("\n", "\n\n"),
        lambda frame: "Houses, sold\n\n" + frame.to_csv(index=False),
        lambda frame: (
            "\ufeffHäuser;;;\r\n;;;\r\n" + frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_predictions(trained, command, save):
    Path("saved.csv").write_bytes(save(trained).encode())
    assert command("predict model saved.csv").out == command("predict model houses.csv").out
    command("train saved.csv --target price --output again")
    assert command("predict again houses.csv").out == command("predict model houses.csv").out


def test_types_come_from_the_model(trained, command):
    Path("few.csv").write_text("size,code,town\n050,7,\n,7,\n")
    rows = {"size": [50, None], "code": ["7", "7"], "town": [None, None]}
    assert predictions(command("predict model few.csv")) == boostcore.load("model").predict(rows).tolist()

    days = pd.date_range("2024-01-01", periods=300)
    X = pd.DataFrame({"day": days, "floor": pd.Categorical(np.arange(300) % 3), "new": np.arange(300) % 2 == 0})
    y = np.arange(300) + 100 * X.new + 50 * X.floor.cat.codes
    boostcore.train(boostcore.Dataset(X, y), loss="squared_error", n_estimators=20).save("typed")
    X.to_csv("typed.csv", index=False, date_format="%d/%m/%Y")
    assert predictions(command("predict typed typed.csv")) == boostcore.load("typed").predict(X).tolist()


@pytest.mark.parametrize("labels", [["0", "1"], ["0.0", "1.0"], ["-1", "+1"], ["FALSE", "TRUE"], ["007", "7", "08"]])
def test_labels_are_printed_as_they_were_written(houses, command, labels):
    houses["y"] = pd.qcut(houses.price, len(labels), labels=labels)
    houses.to_csv("labelled.csv", index=False)
    command("train labelled.csv --target y --output model")
    found = table(command("predict model labelled.csv --probabilities"))
    assert found.prediction.tolist() == houses.y.tolist()
    shares = found[[f"probability_{label}" for label in labels]].astype(float).to_numpy()
    assert shares.argmax(axis=1).tolist() == houses.y.cat.codes.tolist()
    assert shares.sum(axis=1) == pytest.approx(1)


def test_a_category_is_known_despite_its_spaces_and_the_form_of_its_accents(houses, command):
    towns = {"town": ["Z\u00fcrich", "St Ives", " Ely", "Rye", "Rye ", None]}
    data = boostcore.Dataset({"town": towns["town"] * 20}, list(range(6)) * 20)
    model = boostcore.train(data, loss="squared_error", n_estimators=30)
    model.save("model")
    Path("towns.csv").write_bytes("town\nZu\u0308rich\nSt\u00a0Ives\nEly\nRye\nRye \nHove\n".encode())
    assert predictions(command("predict model towns.csv")) == model.predict(towns).tolist()
    assert len(set(model.predict(towns))) == 6


def test_python_ignores_the_spaces_that_the_command_dropped_in_training(houses, command):
    Path("sales.csv").write_text("kind,price\n" + "WD ,100.5\nNew,0.5\n" * 100)
    command("train sales.csv --target price --loss squared_error --output model --set learning_rate=1")
    model = boostcore.load("model")
    assert model.predict({"kind": ["WD"]}) == pytest.approx([100.5], abs=0.1)
    assert model.predict({"kind": ["WD "]}) == pytest.approx([100.5], abs=0.1)


def train_on(command, cells, delimiter=";"):
    """Return a model that predicts each cell's place in the list."""
    rows = "".join(f"{cell}{delimiter}{place}\n" for place, cell in enumerate(cells))
    Path("train.csv").write_text(f"x{delimiter}y\n" + rows * 30)
    told = command("train train.csv --target y --loss squared_error --output model --set learning_rate=1").err
    return boostcore.load("model"), told


@pytest.mark.parametrize(
    ("cells", "doubtful", "place", "told"),
    [
        (["04/03/2024", "03/04/2024", "31/12/2024"], "03/04/2024", 1, "dates, day first"),
        (["03/04/2024", "04/03/2024", "12/31/2024"], "03/04/2024", 0, "dates, month first"),
        (["1,2", "1.200,5"], "1.234", 1, "numbers, decimal comma"),
        (["1,2 €", "1.200,5 €"], "1,234", 0, "numbers, decimal comma, in €"),
    ],
)
def test_a_model_remembers_how_its_file_was_written(houses, command, cells, doubtful, place, told):
    model, printed = train_on(command, cells)
    assert f"  x  {told}\n" in printed
    Path("new.csv").write_text(f"id;x\n1;{doubtful}\n")
    assert predictions(command("predict model new.csv")) == pytest.approx([place], abs=0.1)
    assert model.predict({"x": [doubtful]}) == pytest.approx([place], abs=0.1)
    assert model.predict_row({"x": doubtful}) == pytest.approx(place, abs=0.1)


def test_a_file_that_is_plainly_written_another_way_overrules_the_memory(houses, command):
    train_on(command, ["04/03/2024", "03/04/2024", "31/12/2024"])
    Path("new.csv").write_text("x\n03/04/2024\n12/31/2024\n")
    assert predictions(command("predict model new.csv")) == pytest.approx([0, 2], abs=0.1)
    train_on(command, ["1.2", "1200.5"], ",")
    Path("new.csv").write_text("id;x\n1;1,234\n")
    assert "is ambiguous: '1,234'" in command("predict model new.csv", status=1).err
    Path("new.csv").write_text("unused;x\n0,5;1.234\n")
    assert predictions(command("predict model new.csv")) == pytest.approx([1], abs=0.1)


def test_a_header_may_be_in_another_case(trained, command):
    trained.rename(columns=str.upper).to_csv("upper.csv", index=False)
    assert command("predict model upper.csv").out == command("predict model houses.csv").out


def test_a_column_that_was_empty_may_hold_text(houses, command):
    houses.assign(note=None).to_csv("early.csv", index=False)
    houses.assign(note="late").to_csv("late.csv", index=False)
    assert "note  empty" in command("train early.csv --target price --output model").err
    assert command("predict model late.csv").out == command("predict model early.csv").out


def test_text_cannot_become_a_formula(trained, command):
    notes = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1", "-5", 'a "b"\r\nc', "a;=1"]
    trained[:9].assign(**{"=note, long": notes}).to_parquet("notes.parquet")
    out = command("predict model notes.parquet --keep", "=note, long").out
    cells = [row[0] for row in csv.reader(io.StringIO(out, newline=""))]
    assert cells == ["'=note, long", *(f"'{note}" for note in notes[:6]), *notes[6:]]
    assert '"a;=1"' in out


def test_quantiles_have_a_column_each(houses, command):
    command("train houses.csv --target price --output model --loss quantile --set quantile=0.1,0.9")
    found = table(command("predict model houses.csv")).astype(float)
    assert list(found) == ["quantile_0.1", "quantile_0.9"]
    assert np.array_equal(found, boostcore.load("model").predict(houses))


def test_a_model_of_arrays_takes_columns_by_position_and_a_named_offset(houses, command):
    X, offset = houses[["size"]].to_numpy(), np.linspace(0, 1, 300)
    model = boostcore.train(boostcore.Dataset(X, houses.price, offset=offset), loss="poisson", n_estimators=5)
    model.save("model")
    houses[["town", "size"]].assign(o=offset).to_csv("one.csv", index=False)
    assert predictions(command("predict model one.csv --keep town --offset o")) == list(model.predict(X, offset=offset))
    assert "--offset" in command("predict model one.csv", status=1).err
    assert "matched by position" in command("predict model one.csv --offset o", status=1).err


def test_one_column_keeps_its_missing_values(houses, command):
    command("train houses.csv --target price --ignore code --ignore town --output model")
    Path("one.csv").write_text('size\n30,5\n""\nNA\n150,25\n')
    expected = boostcore.load("model").predict({"size": [30.5, None, None, 150.25]})
    assert predictions(command("predict model one.csv")) == expected.tolist()


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_an_imported_model_predicts_as_its_library_does(houses, command, library):
    X = houses[["size", "code", "town"]].astype({"code": "category", "town": "category"}).add_prefix("the ")
    if library == "lightgbm":
        theirs = pytest.importorskip(library).LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1)
    else:
        theirs = pytest.importorskip(library).XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1)
    getattr(interop, f"from_{library}")(theirs.fit(X, houses.price)).save("model")
    X.assign(price=houses.price).to_csv("spaced.csv", index=False)
    assert predictions(command("predict model spaced.csv")) == pytest.approx(theirs.predict(X), 1e-5)
    assert "rmse" in command("evaluate model spaced.csv --target price").out


def test_no_rows_give_a_header(trained, command):
    trained[:0].to_csv("none.csv", index=False)
    trained[:0].to_parquet("none.parquet")
    assert command("predict model none.csv --keep code").out == "code,prediction\n"
    assert command("predict model none.parquet").out == "prediction\n"
