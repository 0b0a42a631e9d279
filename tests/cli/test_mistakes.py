"""A mistake is one line and a failing status, and leaves every file as it was."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import boostcore

TRAIN = "train houses.csv --target price --output"


def folder_contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent.csv --target price --output out", "absent.csv: No such file."),
        ("train houses.csv --target cost --output out", "no column 'cost'. Its columns are 'size', 'code'"),
        ("train houses.csv --target PRICES --output out", "Did you mean 'price'?"),
        (f"{TRAIN} out --ignore Towns", "Did you mean 'town'?"),
        (f"{TRAIN} out --offset size", "--offset needs a --loss"),
        ("train none.csv --target price --output out", "no rows"),
        ("train bad.csv --target price --output out", "'oops' in row 301"),
        ("train gap.csv --target price --output out", "'price' is missing in row 301"),
        (f"{TRAIN} out --set max_dept=3", "Did you mean 'max_depth'?"),
        (f"{TRAIN} out --set learning_rate=fast", "learning_rate"),
        (f"{TRAIN} out --set metrics=rsme", "'rsme'"),
        (f"{TRAIN} out --set loss=huber --loss gamma", "disagree"),
        (f"{TRAIN} out --categorical twon", "'twon'"),
        (f"{TRAIN} out --weight town", "'town' of houses.csv must hold numbers"),
        (f"{TRAIN} out --validation ./houses.csv", "both trained on and validated on"),
        (f"{TRAIN} ./houses.csv", "is also an input"),
        (f"{TRAIN} out --checkpoint houses.csv", "is also an input"),
        (f"{TRAIN} absent/out", "absent: No such folder."),
        (f"{TRAIN} .", "is a folder"),
        ("predict model houses.csv --output houses.csv", "is also an input"),
        ("predict model houses.csv --output model", "is also an input"),
        ("predict houses.csv model", "houses.csv is not a usable boostcore model"),
        ("predict model bad.csv", "must hold numbers, but has other cells: 'oops' in row 301"),
        ("predict model good.parquet bad.parquet --output none.csv", "'size' held numbers in training"),
        ("predict model houses.csv --keep id", "no column 'id'"),
        ("predict model houses.csv --probabilities", "needs a classifier"),
        ("evaluate model none.csv --target price", "no rows"),
        ("evaluate model houses.csv --target size", "one of the model's features"),
        ("inspect absent", "absent: No such file"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(trained, command, line, message):
    trained[:0].to_csv("none.csv", index=False)
    Path("bad.csv").write_text(Path("houses.csv").read_text() + "oops,7,Ely,1\n")
    Path("gap.csv").write_text(Path("houses.csv").read_text() + "1,7,Ely,NA\n")
    trained.to_parquet("good.parquet")
    trained.assign(size="large").to_parquet("bad.parquet")
    before = folder_contents()
    printed = command(line, status=1)
    assert printed.err.splitlines()[-1].startswith("boostcore: error: ")
    assert message in printed.err.splitlines()[-1]
    assert printed.out == ""
    assert folder_contents() == before


@pytest.mark.parametrize("line", ["train houses.csv", f"{TRAIN} out --set depth", f"{TRAIN} out --loss l2", "fit"])
def test_wrong_usage_is_one_line(command, line):
    assert command(line, status=2).err.count("\n") == 1


def test_a_parameter_given_as_a_flag_is_pointed_to_set(command):
    assert "--set NAME=VALUE. See `boostcore train --help`" in command(f"{TRAIN} out --max-depth 3", status=2).err


def test_a_missing_extra_is_named(houses, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "xopen", None)
    monkeypatch.delitem(sys.modules, "boostcore.data.files.reader", raising=False)
    assert "the `cli` extra" in command(f"{TRAIN} out", status=1).err


def start(line):
    environment = os.environ | {"PYTHONPATH": str(Path(boostcore.__file__).parents[1])}
    words = [sys.executable, "-m", "boostcore", *line.split()]
    return subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such pipes or signals")
def test_a_closed_pipe_and_an_interrupt_end_quietly(trained):
    pd.concat([trained] * 100).to_parquet("many.parquet")
    before = folder_contents()
    with start("predict model many.parquet") as piped, start(f"{TRAIN} out --set n_estimators=999999") as stopped:
        assert piped.stdout.readline() == "prediction\n"
        piped.stdout.close()
        assert any(line.startswith("  town") for line in stopped.stderr)
        stopped.send_signal(signal.SIGINT)
        assert (piped.stderr.read(), piped.wait()) == ("", 141)
        assert (stopped.stderr.read(), stopped.wait()) == ("boostcore: interrupted\n", 130)
    assert folder_contents() == before
