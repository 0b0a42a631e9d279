import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit

from boostcore import Dataset, GradientBoostingRegressor, train
from boostcore.data.dataset import state_of
from boostcore.training.time_series import periods_of

DAYS = pd.date_range("2024-01-01", periods=200)


def periods(dates):
    X = pd.DataFrame({"number": np.arange(len(dates)) % 7, "date": dates})
    return periods_of(state_of(Dataset(X, np.zeros(len(X)))).rows, n_threads=1)


@pytest.mark.parametrize("order", ["by date", "latest first", "by series"])
def test_a_time_series_is_cut_into_fifty_runs_of_days(order):
    day = {
        "by date": np.repeat(np.arange(200), 5),
        "latest first": np.repeat(np.arange(200), 5)[::-1],
        "by series": np.tile(np.arange(200), 5),
    }[order]
    assert periods(DAYS[day]).tolist() == (day // 4).tolist()


@pytest.mark.parametrize(
    "dates",
    [
        DAYS[np.random.default_rng(0).permutation(1000) % 200],
        DAYS[:1].repeat(1000),
        DAYS[:8].repeat(125),
        DAYS.repeat(5).where(np.arange(1000) % 3 > 0),
    ],
    ids=["shuffled", "one day", "eight days", "a third missing"],
)
def test_other_rows_have_no_periods(dates):
    assert periods(dates) is None


def stormy_days(seed):
    """Each day has a level of its own, which nothing foretells. Only `load` and the hour matter to a forecast."""
    rng, time = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=24 * 300, freq="h")
    X = pd.DataFrame({"time": time, "load": rng.normal(size=len(time))})
    foreseeable = X["load"] + 2.0 * time.hour.isin([8, 17])
    return X, foreseeable + 2 * rng.normal(size=300).repeat(24) + 0.3 * rng.normal(size=len(time)), foreseeable


@pytest.mark.parametrize("seed", range(2))
def test_the_luck_of_past_days_is_not_carried_into_a_forecast(seed):
    X, y, foreseeable = stormy_days(seed)
    past = slice(24 * 240)
    predicted = GradientBoostingRegressor().fit(X[past], y[past]).predict(X[past.stop :])
    # A fit that learns each day's level gives the days to come those of the last month, which have a spread of 2.
    assert np.std(predicted - foreseeable[past.stop :]) < 0.7


def test_the_chosen_parameters_fit_the_same_time_series_again():
    X, y, _ = stormy_days(0)
    fitted = GradientBoostingRegressor(effort="quick").fit(X, y)
    assert (GradientBoostingRegressor(**fitted.params_).fit(X, y).predict(X) == fitted.predict(X)).all()


def with_a_last_storm():
    """Return 100 days by the hour, in which the calendar tells nothing. The last six hours are 16 above `load`."""
    rng, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=2400, freq="h")
    X = pd.DataFrame({"time": time, "load": rng.normal(size=2400)})
    return X, X["load"] + 16 * (np.arange(2400) >= 2394) + 0.1 * rng.normal(size=2400)


def level_of_forecast(model, X):
    return np.mean(model.predict(X.assign(time=pd.Timestamp("2024-06-01"))) - X["load"])


@pytest.mark.parametrize("order", ["by date", "latest first", "shuffled, with forward folds"])
def test_a_last_storm_is_spread_over_the_last_days_though_nothing_is_derived(order):
    X, y = with_a_last_storm()
    rows, params = np.arange(2400)[:: -1 if order == "latest first" else 1], {}
    if order.startswith("shuffled"):
        rows = np.random.default_rng(0).permutation(2400)
        places = np.argsort(rows)
        params["cv"] = [(places[rest], places[test]) for rest, test in TimeSeriesSplit(2).split(X)]
    fitted = GradientBoostingRegressor(n_estimators=100, learning_rate=0.1, early_stopping=False, **params)
    fitted.fit(X.iloc[rows], y.iloc[rows])
    assert len(fitted.model_.derived_features()["name"]) == 0
    # The last fiftieth has 48 rows, and the bin in which it begins up to ten more. Six of them have the storm.
    assert 16 * 6 / 58 - 0.2 < level_of_forecast(fitted, X) < 16 * 6 / 48 + 0.2


def test_a_placeholder_for_a_date_is_not_taken_for_the_end_of_the_series():
    X, y = with_a_last_storm()
    X.loc[5, "time"] = pd.Timestamp("2199-12-31")
    fitted = GradientBoostingRegressor(n_estimators=100, learning_rate=0.1).fit(X, y)
    assert 16 * 6 / 58 - 0.2 < level_of_forecast(fitted, X) < 16 * 6 / 48 + 0.2


@pytest.mark.parametrize("families", [False, ["arithmetic"]])
def test_without_the_calendar_a_date_is_split_as_a_number_is(families):
    X, y = with_a_last_storm()
    as_numbers = X.assign(time=(X["time"] - pd.Timestamp("1970")).dt.total_seconds())
    plain = GradientBoostingRegressor(n_estimators=20, learning_rate=0.5, derived_features=families)
    assert plain.fit(X, y).predict(X).tolist() == plain.fit(as_numbers, y).predict(as_numbers).tolist()


def test_a_wide_last_bin_outlasts_a_refit_further_rounds_and_a_checkpoint(tmp_path):
    X, y = with_a_last_storm()
    whole = GradientBoostingRegressor(n_estimators=12, learning_rate=0.3).fit(X, y)
    assert whole.params_["derived_features"] == ["calendar"]

    refitted = GradientBoostingRegressor(**whole.params_).fit(X, y)
    warm = GradientBoostingRegressor(n_estimators=5, learning_rate=0.3, warm_start=True).fit(X, y)
    warm.set_params(n_estimators=12).fit(X, y)
    steps = {"loss": "squared_error", "n_estimators": 12, "learning_rate": 0.3, "checkpoint_path": tmp_path / "fit"}
    assert train(Dataset(X, y), callbacks=[lambda progress: progress.round == 5], **steps).n_rounds == 5
    for model in (refitted, warm, train(Dataset(X, y), **steps)):
        assert model.predict(X).tobytes() == whole.predict(X).tobytes()


def seasons(step, n_rows, n_trained, spell=1):
    """Return rows to train on, and later ones with their season, a wave of height 10 that peaks in July.

    The weather lasts for a `spell` of rows.
    """
    X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=n_rows, freq=step)})
    season = 10 * np.cos(2 * np.pi * (X["day"].dt.day_of_year - 196) / 365)
    y = season + np.sqrt(2 * spell - 1) * np.random.default_rng(0).normal(size=n_rows)[np.arange(n_rows) // spell]
    return X[:n_trained], y[:n_trained], X[n_trained:], season[n_trained:]


@pytest.mark.parametrize("effort", ["quick", "standard"])
@pytest.mark.parametrize("order", ["by date", "shuffled", "beside a row number", "beside a sparse row number"])
def test_a_forecast_has_the_seasons_though_the_date_alone_fits_the_past(order, effort):
    X, y, later, season = seasons("D", 925, 560, spell=5)
    if order == "shuffled":
        X = X.sample(frac=1, random_state=0)
    elif order != "by date":
        kind = pd.SparseDtype(float, 0) if "sparse" in order else float
        X, later = (each.assign(row=each.index.to_series().astype(kind)) for each in (X, later))
    predicted = GradientBoostingRegressor(effort=effort).fit(X, y[X.index]).predict(later)
    # To stay at the level of the last July would be off by 12.
    assert np.sqrt(np.mean((predicted - season) ** 2)) < 5


def test_so_it_has_if_a_fifth_of_the_dates_are_missing():
    X, y, later, season = seasons("D", 1000, 570, spell=5)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)
    assert np.sqrt(np.mean((GradientBoostingRegressor().fit(X, y).predict(later) - season) ** 2)) < 5


def test_so_it_has_beside_another_date_whose_weekday_matters_more():
    X, y, later, season = seasons("D", 925, 560, spell=5)
    booked = pd.Series(DAYS[np.random.default_rng(0).integers(0, 200, 925)])
    weekend = 30 * (booked.dt.day_of_week >= 5)
    fitted = GradientBoostingRegressor().fit(X.assign(booked=booked), y + weekend[:560])
    assert np.sqrt(np.mean((fitted.predict(later.assign(booked=booked)) - season - weekend[560:]) ** 2)) < 5


@pytest.mark.parametrize(("step", "n_trained"), [("MS", 67), ("W", 185)])
def test_so_has_that_of_a_series_with_too_few_rows_for_other_features(step, n_trained):
    X, y, later, season = seasons(step, n_trained + 48, n_trained)
    assert np.sqrt(np.mean((GradientBoostingRegressor().fit(X, y).predict(later) - season) ** 2)) < 4


@pytest.mark.parametrize(("step", "n_rows"), [("MS", 60), ("D", 150), ("D", 1000), ("h", 3000)])
def test_a_series_of_noise_gets_no_seasons(step, n_rows):
    X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=n_rows, freq=step)})
    for seed in range(10):
        data = Dataset(X, np.random.default_rng(seed).normal(size=n_rows))
        assert len(train(data, loss="squared_error", n_estimators=1).derived_features()["name"]) == 0
