import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from boostcore import Dataset, GradientBoostingClassifier, GradientBoostingRegressor, load, refit, train

rng = np.random.default_rng(0)
X = rng.normal(size=(9000, 3))
Y = X[:, 0] + rng.normal(size=len(X))


@pytest.fixture(scope="module")
def model():
    return train(Dataset(X[100:900], Y[100:900]), loss="squared_error", n_estimators=5)


@pytest.mark.parametrize(("n_rows", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19), (10, 0.5, 6)])
def test_the_margin_is_an_order_statistic_of_the_errors(model, n_rows, coverage, rank):
    errors = rng.permutation(np.arange(1, n_rows + 1)) * (-1) ** np.arange(n_rows)
    calibrated = model.conformalize(X[:n_rows], model.predict(X[:n_rows]) + errors)
    assert_allclose(calibrated.predict_interval(X, coverage), model.predict(X)[:, None] + [-rank, rank], atol=1e-12)


def test_the_margin_widens_the_outermost_quantiles():
    model = train(Dataset(X[100:900], Y[100:900]), loss="quantile", quantile=[0.1, 0.5, 0.9], n_estimators=5)
    calibrated = model.conformalize(X[:19], model.predict(X[:19])[:, 2] + np.arange(1, 20))
    assert_allclose(calibrated.predict_interval(X), model.predict(X)[:, [0, 2]] + [-18, 18])


@pytest.mark.parametrize("name", ["california", "diamonds"])
@pytest.mark.parametrize("params", [{}, {"loss": "quantile", "quantile": [0.05, 0.5, 0.95]}], ids=["point", "quantile"])
def test_intervals_cover_nine_tenths_of_real_rows(real_table, name, params):
    table = real_table(name).sample(frac=1, random_state=0)
    y, third = table.pop("target").to_numpy(), len(table) // 3
    fit, held, test = slice(third), slice(third, 2 * third), slice(2 * third, None)
    regressor = GradientBoostingRegressor(n_estimators=60, n_jobs=1, **params).fit(table[fit], y[fit])
    lower, upper = regressor.conformalize(table[held], y[held]).predict_interval(table[test]).T
    coverage = np.mean((lower <= y[test]) & (y[test] <= upper))
    assert 0.88 <= coverage <= 0.92
    if params:
        assert (np.diff(regressor.predict(table), axis=1) >= 0).all()


@pytest.mark.parametrize("edges", [[0], [-1, 1]])
def test_sets_hold_the_probable_labels_and_cover_nine_tenths(edges):
    y = np.array(["low", "mid", "high"])[np.digitize(Y, edges)]
    classifier = GradientBoostingClassifier(n_estimators=15, n_jobs=1).fit(X[:2000], y[:2000])
    sets = classifier.conformalize(X[2000:4999], y[2000:4999]).predict_set(X[5000:])
    assert 0.88 <= np.mean([label in labels for label, labels in zip(y[5000:], sets, strict=True)]) <= 0.92
    probabilities = classifier.predict_proba(X)
    least = np.sort(probabilities[y[:, None] == classifier.classes_][2000:4999])[-2700]
    assert sets == [set(classifier.classes_[row >= least]) for row in probabilities[5000:]]


@pytest.mark.parametrize(("coverage", "needed"), [(0.9, 9), (0.99, 99)])
def test_too_few_calibration_rows_are_an_error(model, coverage, needed):
    with pytest.raises(ValueError, match=f"at least {needed} calibration rows"):
        model.conformalize(X[: needed - 1], Y[: needed - 1]).predict_interval(X, coverage)


def test_the_calibration_is_saved(model, tmp_path):
    calibrated = model.conformalize(X[:50], Y[:50])
    calibrated.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_interval(X, 0.8), calibrated.predict_interval(X, 0.8))


def test_only_the_calibrated_model_gives_intervals(model):
    calibrated = model.conformalize(X[:50], Y[:50])
    longer = train(Dataset(X, Y), loss="squared_error", n_estimators=1, init_model=calibrated)
    for other in (model, longer, calibrated.truncate(2), refit(calibrated, X, Y)):
        with pytest.raises(ValueError, match="not calibrated"):
            other.predict_interval(X)
