"""Mixed growth is the mean of a symmetric fit and a best-first one."""

import dataclasses
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from boostcore import Dataset, refit, train
from boostcore.boosting.mixture import member_of_round, parameters_of_a_seed
from boostcore.boosting.parameters import TrainingParameters

rng, N = np.random.default_rng(0), 900
X = {"a": rng.integers(0, 6, N), "b": rng.integers(0, 6, N), "town": rng.choice(["Ely", "Rye", "Wem"], N)}
Y = X["a"] * (X["b"] > 2) / 3 + (X["town"] == "Rye") + rng.normal(size=N)
# Random draws are keyed by the round, which a member numbers otherwise than a fit of its own. These settings need none.
UNDRAWN = {"max_features": 3, "split_noise": 0.0, "split_subsample": 1.0, "max_leaf_nodes": 4, "learning_rate": 0.4}
PARAMS = UNDRAWN | {"min_samples_leaf": 5, "l2_regularization": 1.0, "derived_features": False}
FITS = {
    "weights": (Y, {"sample_weight": rng.uniform(0.5, 2, N)}, {"loss": "squared_error"}),
    "monotone": (Y, {}, {"loss": "squared_error", "monotonic_cst": {"b": -1}}),
    "classes": (Y > 1, {}, {"loss": "log_loss"}),
    "counts": (np.abs(Y).round(), {"offset": rng.normal(0, 0.2, N)}, {"loss": "poisson"}),
    "gamma": (np.exp(Y / 2), {}, {"loss": "gamma"}),
    "huber": (Y, {}, {"loss": "huber"}),
    "offset": (Y, {"offset": rng.normal(0, 0.2, N)}, {"loss": "squared_error"}),
    "line search": (Y > 1, {}, {"loss": "log_loss", "leaf_update": "line_search"}),
    "custom": (Y, {}, {"loss": lambda y, raw: (np.tanh(raw - y), np.ones(len(y)))}),
}


def raw(model, **options):
    return model.predict(X, output="raw", offset=0, **options)


# Under a log link the two share their shift to the total.
@pytest.mark.parametrize("name", [name for name in FITS if name not in ("gamma", "counts")])
def test_it_is_the_mean_of_two_fits_that_know_nothing_of_each_other(name):
    y, extras, params = FITS[name]
    data, params = Dataset(X, y, **extras), PARAMS | params
    mixed = train(data, growth="mixed", n_estimators=7, **params)
    members = [dataclasses.asdict(each) for each in parameters_of_a_seed(TrainingParameters(growth="mixed", **params))]
    symmetric, best_first = (
        train(data, n_estimators=n_rounds, **{key: member[key] for key in [*params, "growth"]})
        for member, n_rounds in zip(members, [4, 3], strict=True)
    )
    assert [each.params["growth"] for each in (symmetric, best_first)] == ["symmetric", "best_first"]
    assert_allclose(raw(mixed), (raw(symmetric) + raw(best_first)) / 2, atol=1e-12)
    assert_allclose(raw(mixed, n_rounds=4), (raw(symmetric, n_rounds=2) + raw(best_first, n_rounds=2)) / 2, atol=1e-12)


@pytest.mark.parametrize("name", FITS)
def test_it_goes_on_from_an_odd_round_as_if_never_stopped(name):
    y, extras, params = FITS[name]
    data, params = Dataset(X, y, **extras), {"growth": "mixed", "learning_rate": 0.4, "subsample": 0.8} | params
    resumed = train(data, init_model=train(data, n_estimators=3, **params), n_estimators=4, **params)
    assert raw(resumed).tobytes() == raw(train(data, n_estimators=7, **params)).tobytes()


@pytest.mark.parametrize("name", list(FITS)[:7])
def test_refitting_on_the_training_rows_reproduces_it(name):
    y, extras, params = FITS[name]
    model = train(Dataset(X, y, **extras), growth="mixed", n_estimators=7, **PARAMS | params)
    assert_allclose(raw(refit(model, X, y, **extras)), raw(model), atol=2e-3)


@pytest.mark.parametrize("loss", ["gamma", "tweedie", "poisson"])
@pytest.mark.parametrize(
    "params", [{"growth": "mixed"}, {"n_seeds": 4}, {"n_seeds": 2, "leaf_update": "line_search"}], ids=str
)
def test_the_means_predictions_add_up_to_the_targets_after_every_round(params, loss):
    y, weights, offset = np.exp(Y), np.linspace(0.5, 2, N), np.linspace(-0.3, 0.3, N)
    model = train(
        Dataset(X, y, sample_weight=weights, offset=offset),
        loss=loss,
        n_estimators=20,
        learning_rate=0.5,
        derived_features=False,
        **params,
    )
    totals = [weights @ model.predict(X, offset=offset, n_rounds=n_rounds) for n_rounds in range(1, 21)]
    assert_allclose(totals, weights @ y)


@pytest.mark.parametrize("leaf_update", ["newton", "line_search"])
def test_but_for_that_shift_it_is_the_mean_of_fits_that_each_keep_the_total(leaf_update):
    data = Dataset(X, np.exp(Y))
    params = PARAMS | {"loss": "gamma", "leaf_update": leaf_update, "growth": "best_first"}
    shifts = raw(train(data, n_seeds=2, n_estimators=11, **params)) - np.mean(
        [raw(train(data, n_estimators=n_rounds, **params)) for n_rounds in (6, 5)], axis=0
    )
    assert np.ptp(shifts) < 1e-6 < shifts[0]


def test_several_gamma_targets_each_keep_their_total():
    y = np.exp(np.column_stack([Y, -Y / 2]))
    model = train(Dataset(X, y), loss="gamma", growth="mixed", n_estimators=9, **PARAMS)
    assert_allclose(model.predict(X).sum(axis=0), y.sum(axis=0))


def test_its_history_is_that_of_the_mean():
    model = train(
        Dataset(X, Y), loss="squared_error", growth="mixed", n_estimators=5, metrics="squared_error", **PARAMS
    )
    errors = [np.mean((raw(model, n_rounds=n_rounds) - Y) ** 2) for n_rounds in range(1, 6)]
    assert_allclose(model.history["training_squared_error"], errors)


@pytest.mark.parametrize("params", [{}, {"loss": "quantile", "quantile": [0.2, 0.8]}, {"max_features": "sqrt"}])
def test_its_other_parameters_can_be_left_to_it(params):
    model = train(Dataset(X, Y), growth="mixed", **{"loss": "squared_error", "n_estimators": 40} | params)
    assert np.corrcoef(raw(model).reshape(N, -1)[:, 0], Y)[0, 1] > 0.6


@pytest.mark.parametrize(("n_members", "n_outputs"), list(itertools.product([1, 2, 3, 4, 6], [1, 2, 3, 4, 6])))
def test_the_members_keep_in_step_and_each_has_every_outputs_turn(n_members, n_outputs):
    members = [member_of_round(number, n_members, n_outputs) for number in range(n_members * n_outputs)]
    assert (np.sort(np.reshape(members, (-1, n_members))) == np.arange(n_members)).all()
    assert len({(member, number % n_outputs) for number, member in enumerate(members)}) == len(members)


def two_targets_of_an_id():
    rng = np.random.default_rng(0)
    ids, effects = rng.integers(0, 3000, 12_000), rng.normal(size=(3000, 2))
    return {"id": ids.astype(str), "x": rng.normal(size=len(ids))}, effects[ids] + rng.normal(0, 0.5, (len(ids), 2))


def test_it_learns_two_targets_of_an_id_as_well_as_either_growth_alone():
    table, y = two_targets_of_an_id()
    seen, new = ({name: column[rows] for name, column in table.items()} for rows in (slice(9000), slice(9000, None)))
    params = {"loss": "squared_error", "derived_features": False, "n_estimators": 200, "learning_rate": 0.2}
    mixed, *alone = (
        np.mean((train(Dataset(seen, y[:9000]), growth=growth, **params).predict(new) - y[9000:]) ** 2, axis=0)
        for growth in ["mixed", "symmetric", "best_first"]
    )
    assert (mixed < 1.02 * np.min(alone, axis=0)).all()


@pytest.mark.parametrize("leaves", ["constant", "linear"])
def test_with_two_targets_it_goes_on_as_if_never_stopped(leaves):
    data = Dataset(*two_targets_of_an_id())
    params = {"loss": "squared_error", "growth": "mixed", "learning_rate": 0.4, "leaves": leaves}
    resumed = train(data, init_model=train(data, n_estimators=3, **params), n_estimators=4, **params)
    table, _ = two_targets_of_an_id()
    assert resumed.predict(table).tobytes() == train(data, n_estimators=7, **params).predict(table).tobytes()


def test_with_two_targets_refitting_on_the_training_rows_reproduces_it():
    y = np.column_stack([Y, X["a"] - Y])
    model = train(Dataset(X, y), loss="squared_error", growth="mixed", n_estimators=7, **PARAMS)
    assert_allclose(raw(refit(model, X, y)), raw(model), atol=2e-3)


def test_more_than_two_classes_are_refused():
    with pytest.raises(ValueError, match='growth="mixed" needs two classes'):
        train(Dataset(X, X["town"]), loss="log_loss", growth="mixed")
