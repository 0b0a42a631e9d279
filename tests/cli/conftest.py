import numpy as np
import pandas as pd
import pytest

import boostcore
from boostcore.cli import main


@pytest.fixture
def houses(tmp_path, monkeypatch):
    """A table, saved as houses.csv in the current folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    size, code = rng.uniform(20, 200, 300).round(2), rng.choice(["007", "07", "7"], 300)
    frame = pd.DataFrame({"size": size, "code": code, "town": rng.choice(["Ely", "Rye, Kent"], 300)})
    frame["price"] = (size + 50 * (code == "007") + rng.normal(size=300)).round(2)
    frame.to_csv("houses.csv", index=False)
    return frame


@pytest.fixture
def command(capsys):
    """Run a command that must end with `status`, and return what it printed. Training is kept short."""

    def command(line, *more, status=0):
        first, *words = line.split()
        try:
            ended = main([first, *["--set", "n_estimators=10"] * (first == "train"), *words, *more])
        except SystemExit as stop:
            ended = stop.code
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return printed

    return command


@pytest.fixture
def trained(houses):
    """The table, with a model of it in the file `model`."""
    data = boostcore.Dataset(houses.drop(columns="price"), houses.price)
    boostcore.train(data, loss="squared_error", n_estimators=10).save("model")
    return houses
