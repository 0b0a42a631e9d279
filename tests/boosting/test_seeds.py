"""With several seeds, a model is the mean of fits that each have their own draws and derived features."""

import functools
import pickle
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from boostcore import Dataset, GradientBoostingRegressor, refit, train
from boostcore.derived.recipes import Recipe
from boostcore.model.model import parts_of
from tests.derived.orders import (
    PRICE,
    SHOP,
    WEEKDAY,
    WEIGHT,
    assert_same_bytes,
    deriving,
    fit,
    orders,
    recipes_of,
)
from tests.derived.test_going_on import break_off
from tests.derived.test_search import noise

X, Y = orders(800)
DATA = Dataset(X, Y)
PRODUCT, RATIO, SUM = (Recipe(method, (PRICE, WEIGHT)) for method in ("product", "ratio", "sum"))
COUNT, DAY_OF_WEEK = Recipe("count", (SHOP,)), Recipe("date_part", (WEEKDAY,))
# Random draws are keyed by the round, which a seed numbers otherwise than a fit of its own. These settings need none.
UNDRAWN = {"growth": "best_first", "max_features": 1.0, "split_subsample": 1.0, "max_leaf_nodes": 8}
TASKS = {
    "numbers": (Y, {}),
    "mixed": (Y, {"growth": "mixed"}),
    "lines": (Y, {"leaves": "linear"}),
    "four classes": (np.digitize(Y, [-1, 0, 2]), {"loss": "log_loss"}),
    "a tree a class": (np.digitize(Y, [-1, 0, 2]), {"loss": "log_loss", "growth": "best_first"}),
    "distribution": (Y, {"loss": "normal"}),
    "gamma": (np.exp(Y / 3), {"loss": "gamma"}),
}


def finding(*by_seed):
    """A context in which the search of each seed finds these, in a fit whose `random_state` is 0."""
    return mock.patch(
        "boostcore.boosting.derive.planning.search_recipes", lambda _, params, *rest: by_seed[params.random_state]
    )


def raw(model):
    return model.predict(X, output="raw")


@pytest.mark.parametrize(
    "params",
    [{}, {"leaves": "linear"}, {"interaction_cst": [["price", "weight"]]}, {"monotonic_cst": {"placed": 1}}],
    ids=str,
)
def test_it_is_the_mean_of_fits_that_each_have_their_own_features(params):
    by_seed, params = [(PRODUCT, COUNT), (RATIO,), (), (PRODUCT, SUM)], UNDRAWN | params
    with finding(*by_seed):
        model = fit(DATA, n_seeds=4, n_estimators=20, **params)
    alone = []
    for recipes in by_seed:
        with deriving(recipes):
            alone.append(raw(fit(DATA, n_estimators=5, **params)))
    assert len({each.tobytes() for each in alone}) == 4
    assert_allclose(raw(model), np.mean(alone, axis=0), atol=1e-12)


@pytest.mark.parametrize(("growth", "seed_of_round"), [("symmetric", [0, 1] * 20), ("mixed", [0, 0, 1, 1] * 10)])
def test_a_seeds_trees_split_on_its_own_features_and_no_others(growth, seed_of_round):
    with finding((PRODUCT,), (RATIO,)):
        trees = parts_of(fit(DATA, n_seeds=2, n_estimators=40, growth=growth)).trees
    seed_of_node, n_inputs = np.repeat(seed_of_round, np.diff(trees.tree_starts)), X.shape[1]
    for seed in range(2):
        assert set(trees.feature[(seed_of_node == seed) & (trees.feature >= n_inputs)]) == {n_inputs + seed}


def test_every_seed_gets_the_parts_of_dates_that_any_found():
    with finding((PRODUCT,), (DAY_OF_WEEK, PRODUCT, RATIO)):
        model = fit(DATA, n_seeds=2)
    assert recipes_of(model) == (PRODUCT, DAY_OF_WEEK, RATIO._replace(withheld_from=(0,)))
    assert model.params["derived_features"] == ["calendar", "arithmetic"]


def test_a_projection_of_the_same_inputs_in_another_order_is_one_feature():
    with finding((Recipe("linear", (PRICE, WEIGHT)),), (Recipe("linear", (WEIGHT, PRICE)),)):
        assert recipes_of(fit(DATA, n_seeds=2)) == (Recipe("linear", (PRICE, WEIGHT)),)


def test_the_largest_random_state_is_followed_by_the_first():
    model = fit(DATA, n_seeds=2, random_state=2**64 - 1)
    own = {each._replace(withheld_from=()) for each in recipes_of(model) if 1 not in each.withheld_from}
    assert own >= set(recipes_of(fit(DATA, random_state=0))) != set()


def test_each_seed_searches_as_a_fit_of_the_next_random_state_does():
    recipes, searches = recipes_of(fit(DATA, n_seeds=2, random_state=5)), []
    for seed in range(2):
        searches.append(set(recipes_of(fit(DATA, random_state=5 + seed))))
        own = {each._replace(withheld_from=()) for each in recipes if seed not in each.withheld_from}
        assert searches[seed] <= own
        assert {each.family for each in own - searches[seed]} <= {"calendar", "words"}
    assert searches[0] != searches[1]


def test_the_seeds_draw_differently():
    trees = parts_of(fit(DATA, n_seeds=2, n_estimators=2, derived_features=False)).trees
    assert not np.array_equal(*np.split(trees.threshold, trees.tree_starts[1:2]))


@pytest.mark.parametrize("task", TASKS)
def test_a_checkpoint_resumes_to_the_bytes_of_the_unbroken_fit(task, tmp_path):
    y, params = TASKS[task]
    data, params = DATA.with_target(y), params | {"n_seeds": 4, "n_estimators": 18}
    with finding((PRODUCT, COUNT), (RATIO,), (), (SUM,)):
        break_off(7, data, checkpoint_path=tmp_path / "fit", **params)
        assert_same_bytes(fit(data, checkpoint_path=tmp_path / "fit", **params), fit(data, **params))


def test_a_stored_model_goes_on_with_its_own_seeds_and_their_features():
    with finding((PRODUCT,), (RATIO,)):
        first, expected = fit(DATA, n_seeds=2, n_estimators=3), fit(DATA, n_seeds=2, n_estimators=8)
    assert_array_equal(raw(fit(DATA, init_model=pickle.loads(pickle.dumps(first)), n_estimators=5)), raw(expected))


@pytest.mark.parametrize(
    ("first", "later"), [({}, {"n_seeds": 2}), ({"n_seeds": 2}, {"n_seeds": 4}), ({}, {"growth": "mixed"})]
)
def test_trees_are_not_dealt_out_to_other_fits_than_grew_them(first, later):
    with pytest.raises(ValueError, match="cannot go on with the same rows as the mean of"):
        fit(DATA, init_model=fit(DATA, **first), **later)


@pytest.mark.parametrize(("rows", "n_seeds"), [(slice(None), 1), (slice(1, None), 4)], ids=["same rows", "others"])
def test_it_can_go_on_with_one_seed_or_on_other_rows_with_any_number(rows, n_seeds):
    with finding((PRODUCT,), (RATIO,)):
        first = fit(DATA, n_seeds=2)
    later = fit(Dataset(X[rows], Y[rows]), init_model=first, n_seeds=n_seeds, metrics="squared_error")
    assert_array_equal(later.predict(X, n_rounds=first.n_rounds), first.predict(X))
    error = np.mean((later.predict(X) - Y)[rows] ** 2)
    assert later.history["training_squared_error"][-1] == pytest.approx(error)
    assert error < np.mean((first.predict(X) - Y) ** 2)


def test_refitting_on_the_training_rows_reproduces_it():
    with finding((PRODUCT,), (RATIO,)):
        model = fit(DATA, n_seeds=2)
    assert_allclose(raw(refit(model, X, Y)), raw(model), atol=2e-3)


@pytest.mark.parametrize(
    ("n_rows", "given"),
    [(800, {}), (800, {"learning_rate": 0.1}), (800, {"learning_rate": 0.5}), (800, {"loss": "normal"}), (30, {})],
    ids=str,
)
def test_each_seed_gets_the_rounds_and_the_rate_of_a_single_fit(n_rows, given):
    data, given = DATA.subset(slice(n_rows)), {"loss": "squared_error", "derived_features": False} | given
    one, four = (train(data, n_seeds=n_seeds, **given).params for n_seeds in (1, 4))
    assert four == one | {"n_seeds": 4} | {name: 4 * one[name] for name in ["n_estimators", "n_iter_no_change"]}


@pytest.mark.parametrize("loss", ["squared_error", "normal"])
@pytest.mark.parametrize("n_rounds", [5, 200])
def test_given_rounds_are_shared_among_the_seeds(n_rounds, loss):
    one, four = (train(DATA, loss=loss, n_seeds=n, n_estimators=n * n_rounds, derived_features=False) for n in (1, 4))
    assert four.n_rounds == 4 * n_rounds
    for name in ["learning_rate", "split_noise", "spread_factor"]:
        assert four.params[name] == one.params[name]


@functools.cache
def thorough(n_rows=300, **params):
    return GradientBoostingRegressor(effort="thorough", **params).fit(X[:n_rows], Y[:n_rows])


def test_thorough_shares_its_rounds_between_two_seeds():
    two, one = thorough(derived_features=False).params_, thorough(derived_features=False, n_seeds=1).params_
    assert (two["n_seeds"], two["learning_rate"]) == (2, 2 * one["learning_rate"])
    assert two["n_estimators"] == pytest.approx(one["n_estimators"], abs=1)


@pytest.mark.parametrize(
    "given",
    [
        {"n_estimators": 20},
        {"learning_rate": 0.1},
        {"max_time": 1e6},
        {"cv": 2},
        {"early_stopping": True},
        {"n_rows": 40},
    ],
    ids=str,
)
def test_thorough_has_one_seed_where_the_rounds_the_time_or_the_rows_are_limited(given):
    assert thorough(derived_features=False, **given).params_["n_seeds"] == 1


def test_params_fit_the_same_model_again_on_any_threads():
    first = thorough(800, random_state=5)
    assert any(recipe.withheld_from for recipe in recipes_of(first.model_))
    again = GradientBoostingRegressor(**first.params_ | {"n_jobs": 3}).fit(X, Y)
    assert_array_equal(again.predict(X), first.predict(X))


def test_two_searches_derive_nothing_from_noise():
    for table, y in map(noise, range(4)):
        assert recipes_of(fit(Dataset(table, y), effort="thorough", n_seeds=2)) == ()


@pytest.mark.parametrize("given", [0, 3, 128, 2.0, True, None, "many"])
def test_a_number_of_seeds_that_cannot_be_used_is_refused(given):
    with pytest.raises(ValueError, match="n_seeds must be"):
        GradientBoostingRegressor(n_seeds=given).fit(X, Y)


def test_fewer_rounds_than_seeds_are_refused():
    with pytest.raises(ValueError, match="n_estimators=3 counts the rounds of all n_seeds=4"):
        fit(DATA, n_seeds=4, n_estimators=3)
