"""Which parts of a date are offered, when its periods may be crossed with an id, and where a forecast starts from."""

import numpy as np
import pandas as pd
import pytest

from boostcore import Dataset
from boostcore.derived.formulas import Part
from boostcore.derived.recipes import Key, Recipe
from tests.derived.orders import deriving, fit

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


def with_a_late_dip(step, n_rows, n_dipped):
    """Return a history whose target follows the calendar, but is 10 less in its last rows."""
    when = pd.date_range(START, periods=n_rows, freq=step).as_unit("s")
    y = 20.0 * (when.month % 2) - 10 * (np.arange(n_rows) >= n_rows - n_dipped)
    return pd.DataFrame({"when": when}), y.to_numpy()


def fit_by_month(X, y, **params):
    with deriving([Recipe("date_part", (Key(0, Part.MONTH),))]):
        return fit(Dataset(X, y), **{"n_estimators": 60, "l2_regularization": 0, "min_samples_leaf": 1} | params)


@pytest.mark.parametrize(
    ("step", "n_rows", "n_dipped", "fewest", "most"),
    [("D", 1120, 3, 14, 19), ("h", 500, 2, 10, 11), ("D", 250, 2, 7, 7), ("D", 24, 1, 3, 3), ("MS", 240, 1, 1, 1)],
    ids=["two weeks", "a fiftieth of the rows", "seven rows", "an eighth of a tiny table", "one month"],
)
def test_a_forecast_takes_the_mean_level_of_the_latest_rows(step, n_rows, n_dipped, fewest, most):
    """The last bin takes in the whole bin in which the limit falls, which among 1,120 rows has up to five."""
    X, y = with_a_late_dip(step, n_rows, n_dipped)
    model = fit_by_month(X, y, growth="best_first", split_subsample=1.0)
    in_a_year = X.tail(1) + pd.Timedelta(days=366)
    n_pooled = 10 * n_dipped / (y[-1] + 10 - model.predict(in_a_year)[0])
    assert fewest <= round(n_pooled) <= most


def test_so_does_one_from_shuffled_rows_whose_date_has_parts():
    X, y = with_a_late_dip("D", 1120, 3)
    order = np.random.default_rng(0).permutation(len(y))
    model = fit_by_month(X.iloc[order], y[order], growth="best_first", split_subsample=1.0)
    assert 14 <= round(10 * 3 / (y[-1] + 10 - model.predict(X.tail(1))[0])) <= 19


def test_any_other_date_keeps_its_last_days_apart():
    X, y = with_a_late_dip("D", 1120, 3)
    order = np.random.default_rng(0).permutation(len(y))
    with deriving([]):
        model = fit(Dataset(X.iloc[order], y[order]), n_estimators=200, growth="best_first", min_samples_leaf=1)
    assert model.predict(X.tail(1))[0] == pytest.approx(y[-1], abs=0.3)


def test_a_history_with_missing_dates_goes_on_and_validates_as_it_predicts():
    X, y = with_a_late_dip("D", 1120, 3)
    X = X.mask(np.arange(len(X))[:, None] % 9 == 0)
    whole = fit_by_month(X, y, n_estimators=8, validation=(X, y), early_stopping=False)
    resumed = fit_by_month(X, y, n_estimators=3, init_model=fit_by_month(X, y, n_estimators=5))
    assert resumed.predict(X).tobytes() == whole.predict(X).tobytes()
    assert whole.history["validation_squared_error"][-1] == pytest.approx(np.mean((whole.predict(X) - y) ** 2))
