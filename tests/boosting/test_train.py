"""What a fit promises, checked against the mathematics or another library."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss

import boostcore
from boostcore.model.model import parts_of
from tests.plain import PLAIN


@pytest.fixture(scope="module")
def noisy():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, size=(3000, 4)).astype(float)
    return X, np.sin(X[:, 0] / 5) * X[:, 1] / 20 + rng.normal(size=len(X))


def fit(X, y, loss="squared_error", **params):
    return boostcore.train(boostcore.Dataset(X, y), loss=loss, **PLAIN | params)


def test_plain_boosting_equals_scikit_learns_where_both_have_a_bin_for_every_value(noisy):
    X, y = noisy
    regression = HistGradientBoostingRegressor(max_iter=10, l2_regularization=2.0).fit(X, y)
    np.testing.assert_allclose(
        fit(X, y, n_estimators=10, l2_regularization=2).predict(X), regression.predict(X), atol=1e-6
    )
    classifier = HistGradientBoostingClassifier(max_iter=10, max_leaf_nodes=6).fit(X, y > 0)
    ours = fit(X, y > 0, "log_loss", n_estimators=10, max_leaf_nodes=6)
    np.testing.assert_allclose(ours.predict(X), classifier.predict_proba(X)[:, 1], atol=1e-6)


def test_penalties_shrink_a_leaf_as_the_formula_says():
    model = fit(
        [[0], [0], [1], [1]], [-3, -3, 3, 3], n_estimators=1, learning_rate=1, l1_regularization=1, l2_regularization=2
    )
    np.testing.assert_allclose(model.predict([[0], [1]]), [-5 / 4, 5 / 4])


@pytest.mark.parametrize("split_subsample", [1.0, 0.2])
def test_every_leaf_is_the_mean_of_all_its_rows_and_has_enough_of_them(noisy, split_subsample):
    X, y = noisy
    model = fit(X, y, n_estimators=1, learning_rate=1, min_samples_leaf=110, split_subsample=split_subsample)
    _, leaf, counts = np.unique(model.predict(X, output="leaf")[:, 0], return_inverse=True, return_counts=True)
    assert len(counts) > 5
    assert counts.min() >= 110
    np.testing.assert_allclose(model.predict(X), (np.bincount(leaf, y) / counts)[leaf], atol=1e-10)


def test_a_split_in_packed_words_gains_within_a_thousandth_of_the_best():
    rng = np.random.default_rng(1)
    X = rng.integers(0, 200, size=(30_000, 5))
    y = X[:, 0] / 900 + X[:, 1] / 900 + rng.standard_t(5, len(X))
    residuals = y - y.mean()

    def gain(left):
        return residuals[left].sum() ** 2 * (1 / left.sum() + 1 / (~left).sum())

    leaves = fit(X, y, n_estimators=1, max_leaf_nodes=2).predict(X, output="leaf")[:, 0]
    assert gain(leaves == 1) >= 0.999 * max(gain(column <= cut) for column in X.T for cut in range(199))


def test_a_many_valued_column_of_noise_does_not_leak_the_target():
    rng = np.random.default_rng(2)
    X, y = {"id": rng.integers(0, 1500, 6000).astype(str), "x": rng.normal(size=6000)}, rng.normal(size=6000)
    model = boostcore.train(boostcore.Dataset(X, y + X["x"]), loss="squared_error", n_estimators=30)
    assert model.importances()[0] < 0.15 * model.importances()[1]


def test_a_many_valued_column_tells_each_of_many_classes_apart():
    codes = np.random.default_rng(3).integers(0, 300, 9000)
    X = {"shop": codes.astype(str)}
    assert (fit(X, codes % 5, "log_loss", n_estimators=5).predict(X, output="label") == codes % 5).all()


def test_rare_classes_do_not_blow_the_loss_up(real_table):
    table = real_table("shuttle").sample(frac=1, random_state=0)
    X, y = table.drop(columns="target"), table["target"]
    model = fit(X[:43_500], y[:43_500], "log_loss")
    assert log_loss(y[43_500:], model.predict(X[43_500:]), labels=model.classes) < 0.005


def test_early_stopping_keeps_the_round_of_least_validation_loss(noisy):
    X, y = noisy
    model = fit(
        X[:2000], y[:2000], validation=(X[2000:], y[2000:]), n_estimators=60, n_iter_no_change=7, learning_rate=0.3
    )
    unstopped = fit(X[:2000], y[:2000], n_estimators=60, learning_rate=0.3)
    losses = [np.mean((unstopped.predict(X[2000:], n_rounds=n) - y[2000:]) ** 2) for n in range(1, 61)]
    assert model.n_rounds == np.argmin(losses) + 1
    np.testing.assert_allclose(model.history["validation_squared_error"], losses[: model.n_rounds + 7])
    assert (model.predict(X) == unstopped.predict(X, n_rounds=model.n_rounds)).all()


def test_validation_loss_is_that_of_the_model_with_ranked_categories_and_weights():
    rng = np.random.default_rng(4)
    codes, weights = rng.integers(0, 90, 3000), rng.uniform(1, 4, 1000)
    y = (codes + (rng.random(3000) < 0.3)) % 3
    held = ({"shop": codes[2000:].astype(str)}, y[2000:], weights)
    model = fit({"shop": codes[:2000].astype(str)}, y[:2000], "log_loss", validation=held, n_estimators=4)
    expected = log_loss(y[2000:], model.predict(held[0]), sample_weight=weights)
    assert model.history["validation_log_loss"][-1] == pytest.approx(expected, rel=1e-12)


def test_held_out_rows_are_not_trained_on_and_a_class_of_one_row_stays_in(noisy):
    X, y = noisy
    labels = np.where(np.arange(len(y)) == 5, 2, y > 0)
    model = fit(X, labels, "log_loss", early_stopping=True, validation_fraction=0.25)
    assert parts_of(model).trees.n_rows[0] == pytest.approx(2250, abs=1)
    assert model.classes.tolist() == [0, 1, 2]
    assert model.n_rounds == np.argmin(model.history["validation_log_loss"]) + 1


def test_a_callback_sees_each_round_and_can_stop_the_fit(noisy):
    seen = []
    model = fit(*noisy, callbacks=[lambda progress: seen.append(progress) or progress.round == 4])
    assert [progress.round for progress in seen] == [1, 2, 3, 4]
    assert model.n_rounds == 4
    assert (seen[1].model.predict(noisy[0]) == model.predict(noisy[0], n_rounds=2)).all()


def test_an_exception_from_a_callback_passes_through_unchanged(noisy):
    mine = LookupError("mine")

    def fail(progress):
        raise mine

    with pytest.raises(LookupError) as raised:
        fit(*noisy, callbacks=[fail])
    assert raised.value is mine
