import re
import runpy
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def figures(capsys):
    def run(name):
        runpy.run_path(str(Path(__file__).parents[1] / "docs" / "examples" / f"{name}.py"), run_name="__main__")
        lines = capsys.readouterr().out.splitlines()
        return [[float(number) for number in re.findall(r"\d+\.?\d*", line)] for line in lines]

    return run


def test_claim_rates_rise_with_power_and_are_near_the_truth(figures):
    (seen, expected), *lines = figures("claims")
    powers, rates, _ = np.transpose(lines)
    assert expected == pytest.approx(seen, rel=0.02)
    assert (np.diff(rates) > 0).all()
    assert rates == pytest.approx(0.08 * np.exp(powers / 150), rel=0.25)


def test_forecast_intervals_cover_later_days_and_widen_at_weekends(figures):
    (_, covered), (weekdays,), (weekends,) = figures("forecast")
    assert 87 <= covered <= 93
    # The middle 90% of normal noise spans 3.29 standard deviations.
    assert weekdays == pytest.approx(3.29 * 5, rel=0.4)
    assert weekends == pytest.approx(3.29 * 20, rel=0.2)


def test_the_ranker_far_outdoes_a_random_order(figures):
    (_, random), (_, ranked) = figures("ranking")
    assert random < 0.4
    assert 0.85 < ranked <= 1
