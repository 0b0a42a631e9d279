import runpy
from pathlib import Path

import pytest

MIN_SQUARES = [9.063151, -1.735222]
LINES = {
    "least squares": MIN_SQUARES,
    "batch, 1,000 steps of 0.01": [1.7748561, 0.6058806],
    "batch, 10,000 steps of 0.01": [7.613442, -1.269555],
    "batch, automatic": MIN_SQUARES,
    "boosting, 100 steps of 0.1": [9.063010, -1.735175],
}


def test_the_iris_example_prints_the_known_figures(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/iris.py"), run_name="__main__")
    rows = [line.rsplit(maxsplit=3) for line in capsys.readouterr().out.splitlines()[1:]]
    figures = {name: [float(number) for number in numbers] for name, *numbers in rows}
    for name, line in LINES.items():
        assert figures[name][:2] == pytest.approx(line, abs=1e-6), name
    assert figures["stochastic, automatic"][2] == pytest.approx(figures["least squares"][2], rel=0.01)
