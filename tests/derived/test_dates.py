"""Which parts of a date are offered, and when its periods may be crossed with an id."""

import numpy as np
import pandas as pd
import pytest

from boostcore import Dataset
from tests.derived.orders import fit

START = pd.Timestamp("2021-01-01")
# By part: a target that depends on nothing else, and the fewest whole days that hold one and a half of its cycles.
PARTS = {
    "hour": (lambda when: when.hour % 2, 2),
    "weekday": (lambda when: when.day_of_week % 2, 11),
    "day": (lambda when: when.day % 2, 47),
    "month": (lambda when: when.month % 2, 548),
}


def names_derived(X, y, family):
    return set(fit(Dataset(X, y), derived_features=[family]).derived_features()["name"])


@pytest.mark.parametrize("part", PARTS)
def test_a_part_is_offered_only_after_one_and_a_half_cycles(part):
    target_of, enough_days = PARTS[part]

    def is_derived(n_days):
        rng = np.random.default_rng(0)
        days = rng.permutation(np.arange(1500) % n_days)
        when = START + pd.to_timedelta(days * 86_400 + rng.integers(0, 86_400, 1500), "s")
        # The hours give the calendar something to gain on any span, and its parts are kept or dropped together.
        y = target_of(when) + when.hour % 2 + rng.normal(0, 0.1, 1500)
        return f"{part}(when)" in names_derived(pd.DataFrame({"when": when}), y.to_numpy(), "calendar")

    assert is_derived(enough_days)
    assert not is_derived(enough_days - 1)


def test_monthly_figures_get_no_weekday():
    when = pd.date_range(START, periods=600, freq="MS").as_unit("s")
    y = when.month % 2 + when.day_of_week % 2
    assert names_derived(pd.DataFrame({"when": when}), y.to_numpy(), "calendar") == {"month(when)"}


@pytest.mark.parametrize(
    ("order", "is_crossed"),
    [("shuffled", True), ("oldest first", False), ("newest first", False), ("shop by shop", False)],
)
def test_a_date_is_crossed_with_an_id_unless_the_rows_are_a_history(order, is_crossed):
    """Each of 300 shops has a level of its own on each of 8 days, under as much noise."""
    rng = np.random.default_rng(0)
    shop, day = rng.integers(0, 300, 30_000), rng.integers(0, 8, 30_000)
    X = pd.DataFrame({"shop": shop.astype(str), "when": START + pd.to_timedelta(day, "D")})
    y = rng.normal(size=(300, 8))[shop, day] + rng.normal(size=30_000)
    rows = {
        "shuffled": np.arange(30_000),
        "oldest first": np.argsort(day, kind="stable"),
        "newest first": np.argsort(-day, kind="stable"),
        "shop by shop": np.lexsort([day, shop]),
    }[order]
    names = names_derived(X.iloc[rows], y[rows], "crosses")
    assert any("when" in name for name in names) == is_crossed
