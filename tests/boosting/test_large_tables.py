"""The defaults on large tables, against the rules in `docs/defaults.md`, and that the choice is a good one."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from boostcore import Dataset, GradientBoostingRegressor, train
from boostcore.boosting.auto import held_out_fits
from boostcore.boosting.parameters import FitInputs
from boostcore.boosting.train import set_up

N_ROWS = 100_000


def settled(X, y, loss="squared_error", **params):
    return set_up(Dataset(X, y), {"loss": loss, "derived_features": False, **params}, FitInputs()).params


def lookup_table(n_rows, seed=0):
    """Each of 1,600 cells of a grid has a level of its own, which takes many leaves to tell."""
    levels, rng = np.random.default_rng(9).normal(size=(40, 40)), np.random.default_rng(seed)
    X = rng.integers(0, 40, (n_rows, 2))
    return X, levels[X[:, 0], X[:, 1]] + rng.normal(0, 0.3, n_rows)


def noisy_plane(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    return X, X @ [0.4, 0.3, 0.2, 0.1] + rng.normal(size=n_rows)


def test_a_table_of_many_levels_gets_large_best_first_trees_that_reach_the_noise():
    (X, y), (new_X, new_y) = lookup_table(N_ROWS), lookup_table(20_000, seed=1)
    fitted = GradientBoostingRegressor().fit(X, y)
    assert (fitted.params_["growth"], fitted.params_["max_leaf_nodes"]) == ("best_first", 255)
    assert fitted.model_.nodes()["n_rows"][0] == N_ROWS
    assert np.std(fitted.predict(new_X) - new_y) < 1.05 * 0.3


def test_a_smooth_noisy_table_keeps_symmetric_trees_and_takes_few_rounds():
    params = settled(*noisy_plane(N_ROWS))
    assert (params.growth, params.max_leaf_nodes) == ("symmetric", 256)
    assert params.n_estimators < 250


def test_a_weak_signal_is_not_taken_for_a_tie():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * N_ROWS, 4))
    fitted = GradientBoostingRegressor().fit(X, 0.07 * X[:, 0] + rng.normal(size=len(X)))
    new_X = rng.normal(size=(5000, 4))
    assert fitted.params_["growth"] == "symmetric"
    assert np.var(fitted.predict(new_X) - 0.07 * new_X[:, 0]) < 0.07**2 / 4


def test_a_ranking_that_still_improves_goes_further(monkeypatch):
    curves = held_out_fits.Curves([[0.8]] * 55 + [[0.82]], loss_of=lambda ndcg: 1 - ndcg)
    monkeypatch.setattr(held_out_fits.HeldOutFits, "run", lambda *_: curves)
    X, y = noisy_plane(N_ROWS)
    data = Dataset(X, np.digitize(y, [0, 1]), query_id=np.arange(N_ROWS) // 10)
    params = set_up(data, {"loss": "lambdarank", "growth": "best_first", "derived_features": False}, FitInputs()).params
    # What NDCG lacks of 1 fell by a tenth.
    assert params.n_estimators * params.learning_rate == pytest.approx(0.35 * (2 * 56 + 5) * 1.8, rel=0.01)


def test_a_custom_loss_keeps_the_usual_ridge():
    def gamma(y, raw):
        return 1 - y * np.exp(-raw), y * np.exp(-raw)

    X, y = noisy_plane(N_ROWS)
    given = {"growth": "best_first", "n_estimators": 20, "learning_rate": 0.1, "init": 9.0}
    params = settled(X, np.exp(9 + y / 4), gamma, **given)
    assert (params.max_leaf_nodes, params.l2_regularization) == (255, 1.5)


def test_the_race_is_the_same_on_any_threads_and_its_parameters_reproduce_the_fit():
    X, y = lookup_table(N_ROWS)
    one, three = (GradientBoostingRegressor(n_estimators=8, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    again = GradientBoostingRegressor(**one.params_).fit(X, y)
    assert one.params_["growth"] == "best_first"
    assert one.params_["derived_features"] != "auto"
    assert_array_equal(three.predict(X[:500]), one.predict(X[:500]))
    assert_array_equal(again.predict(X[:500]), one.predict(X[:500]))


@pytest.mark.parametrize("given", [{"n_estimators": 20, "learning_rate": 0.1}, {"early_stopping": True}])
def test_the_growths_race_even_where_no_pilot_chooses_the_rounds(given):
    assert settled(*lookup_table(120_000), **given).growth == "best_first"


@pytest.mark.parametrize("given", [{"growth": "symmetric"}, {"split_noise": 1}, {"max_depth": 6}])
def test_what_calls_for_symmetric_trees_is_not_raced(given):
    assert settled(*lookup_table(N_ROWS), n_estimators=20, learning_rate=0.1, **given).growth == "symmetric"


def test_the_ridge_of_large_trees_is_that_of_fifty_rows():
    X, y = noisy_plane(N_ROWS)
    given = {"growth": "best_first", "n_estimators": 20, "learning_rate": 0.1}
    labels = np.arange(N_ROWS) % 5 == 0
    assert settled(X, y, **given).l2_regularization == pytest.approx(50)
    assert settled(X, labels, "log_loss", **given).l2_regularization == pytest.approx(50 * 0.2 * 0.8)
    assert settled(X, y, max_leaf_nodes=31, **given).l2_regularization == 1.5


def test_a_rare_class_or_copies_make_a_table_small():
    X, y = noisy_plane(N_ROWS)
    given = {"growth": "best_first", "n_estimators": 20, "learning_rate": 0.1}
    assert settled(X, y, **given).max_leaf_nodes == 255
    assert settled(X, np.arange(N_ROWS) % 500 == 0, "log_loss", **given).max_leaf_nodes == 31
    assert settled(np.tile(X[:10_000], (10, 1)), np.tile(y[:10_000], 10), **given).max_leaf_nodes == 31


@pytest.mark.parametrize(
    ("losses", "n_rounds", "rate", "split_subsample", "category_penalty"),
    [
        # Level from round 10: a total of 0.35 × (2 × 10 + 5), and noise is the limit.
        ([1 + max(10 - number, 0) for number in range(1, 57)], 88, 0.1, 0.5, 2),
        # A tenth lower in the later half: 0.35 × (2 × 56 + 5) × (1 + 8 / 10).
        ([1.0] * 55 + [0.9], 250, 73.71 / 250, 1, 1),
    ],
)
def test_the_pilots_curve_sets_the_rounds_and_the_guards_against_noise(
    losses, n_rounds, rate, split_subsample, category_penalty, monkeypatch
):
    curves = held_out_fits.Curves([[loss] for loss in losses], loss_of=float)
    monkeypatch.setattr(held_out_fits.HeldOutFits, "run", lambda *_: curves)
    X, y = noisy_plane(N_ROWS)
    data = Dataset(np.column_stack([X, np.arange(N_ROWS) % 50]), y, categorical_features=[4])
    params = train(
        data, loss="squared_error", growth="best_first", derived_features=False, callbacks=[lambda _: True]
    ).params
    assert params["n_estimators"] == pytest.approx(n_rounds, abs=1)
    assert params["learning_rate"] == pytest.approx(rate)
    assert (params["split_subsample"], params["category_penalty"]) == (split_subsample, category_penalty)
