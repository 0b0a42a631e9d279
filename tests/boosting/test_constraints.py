import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boostcore
from boostcore.losses.registry import CLASSIFICATION_LOSSES, REGRESSION_LOSSES

N_ROWS, SEEDS, FRACTIONS = 300, st.integers(0, 2**31), st.sampled_from([0.6, 1.0])
LOSSES = {name: {"loss": name} for name in (*REGRESSION_LOSSES, *CLASSIFICATION_LOSSES, "lambdarank")} | {
    "quantiles": {"loss": "quantile", "quantile": [0.1, 0.5, 0.9]},
    "custom": {"loss": lambda y, raw: (raw - y, np.ones(len(y)))},
}


def wavy_data(seed, loss):
    """The target rises and falls with columns 0 and 1, and every column interacts with others."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (N_ROWS, 5))
    y = X[:, 0] - X[:, 1] + 2 * np.sin(3 * X[:, :2]).sum(axis=1) + (X * np.roll(X, 1, 1)).sum(axis=1) / 2
    X[rng.random(X.shape) < 0.1] = np.nan
    if loss == "lambdarank":
        return X, boostcore.Dataset(X, np.digitize(y, [-2, 0, 2]), query_id=rng.integers(0, 20, N_ROWS))
    y = y > 0 if loss in CLASSIFICATION_LOSSES else np.exp(y / 4)
    return X, boostcore.Dataset(X, y, sample_weight=rng.uniform(0.2, 2, N_ROWS))


def steps_along(model, X, column, **output):
    grid = np.repeat(X[:25], 60, axis=0)
    grid[:, column] = np.tile(np.linspace(-2.1, 2.1, 60), 25)
    return np.diff(model.predict(grid, **output).reshape(25, 60, -1), axis=1)


@pytest.mark.parametrize("kind", [{}, {"leaf_update": "line_search"}, {"growth": "symmetric"}], ids=str)
@pytest.mark.parametrize("loss", LOSSES)
@settings(max_examples=8)
@given(seed=SEEDS, subsample=FRACTIONS, split_subsample=FRACTIONS)
def test_predictions_never_move_against_a_constraint(loss, kind, seed, subsample, split_subsample):
    X, data = wavy_data(seed, loss)
    params = {"subsample": subsample, "split_subsample": split_subsample, **kind, **LOSSES[loss]}
    model = boostcore.train(
        data, monotonic_cst={"x0": 1, 1: -1}, n_estimators=8, learning_rate=0.5, min_samples_leaf=4, **params
    )
    # The scores are in order exactly. A link may round two of them, a last bit apart, the other way.
    for output, rounding in [({"output": "raw"}, 0), ({}, 1e-15)]:
        steps = np.stack([steps_along(model, X, 0, **output), -steps_along(model, X, 1, **output)])
        assert steps.min() >= -rounding
        assert steps.max() > 0


@pytest.mark.parametrize("loss", [name for name in LOSSES if name != "custom"])
def test_the_defaults_keep_both_kinds_of_constraint(loss):
    X, data = wavy_data(0, loss)
    model = boostcore.train(data, monotonic_cst={0: 1}, interaction_cst=[[0, 1], [2, 3, 4]], **LOSSES[loss])
    assert model.params["growth"] == "symmetric"
    assert 0 <= steps_along(model, X, 0).min() < steps_along(model, X, 0).max()
    assert all(used <= {0, 1} or used <= {2, 3, 4} for used in features_by_branch(model))


def test_unconstrained_columns_still_rise_and_fall():
    X, data = wavy_data(0, "squared_error")
    steps = steps_along(boostcore.train(data, loss="squared_error", monotonic_cst={1: -1}, n_estimators=8), X, 0)
    assert steps.min() < 0 < steps.max()


def features_by_branch(model):
    """A split on a derived feature uses all of its inputs."""
    nodes, derived = model.nodes(), model.derived_features()
    inputs = {at: {at} for at in range(len(model.feature_names))}
    for at, names in zip(derived["feature"], derived["inputs"], strict=True):
        inputs[at] = set(map(model.feature_names.index, names))

    def walk(first, node, used):
        row = first + node
        if nodes["feature"][row] < 0:
            yield used
        else:
            for side in ("left", "right"):
                yield from walk(first, nodes[side][row], used | inputs[nodes["feature"][row]])

    return [used for first in np.flatnonzero(nodes["node"] == 0) for used in walk(first, 0, set())]


@pytest.mark.parametrize(
    ("constraint", "groups"),
    [
        ([["x0", "x1"], [1, 2]], [{0, 1}, {1, 2}, {3, 4}]),
        ("pairwise", [{one, other} for one in range(5) for other in range(one)]),
        ("no_interactions", [{one} for one in range(5)]),
        ([[0]] * 64 + [[1, 2], [3]], [{0}, {1, 2}, {3}, {4}]),
    ],
)
@settings(max_examples=15)
@given(seed=SEEDS, loss=st.sampled_from(list(LOSSES)), fraction=FRACTIONS)
def test_every_branch_stays_within_one_group(constraint, groups, seed, loss, fraction):
    params = {"subsample": fraction, "split_subsample": fraction, "min_samples_leaf": 4, **LOSSES[loss]}
    model = boostcore.train(wavy_data(seed, loss)[1], interaction_cst=constraint, n_estimators=12, **params)
    branches = features_by_branch(model)
    assert [used for used in branches if not any(used <= group for group in groups)] == []
    assert max(map(len, branches)) == max(map(len, groups))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotonic_cst": {"height": 1}}, "monotonic_cst.*'height'"),
        ({"monotonic_cst": {2: 1}}, "monotonic_cst lists 2"),
        ({"monotonic_cst": {"town": -1}}, "'town'.*categorical"),
        ({"monotonic_cst": {"age": 2}}, "1, 0 or -1"),
        ({"monotonic_cst": [1]}, "each of the 2"),
        ({"monotonic_cst": {"age": 1}, "loss": "log_loss"}, "monotonic_cst.*classes"),
        ({"interaction_cst": [["age", "height"]]}, "interaction_cst.*'height'"),
        ({"interaction_cst": "triples"}, "interaction_cst.*'triples'"),
    ],
)
def test_a_bad_constraint_names_its_cause(params, message):
    data = boostcore.Dataset({"age": [1, 2, 3], "town": ["Ely", "Rye", "Ely"]}, [0, 1, 2])
    with pytest.raises(ValueError, match=message):
        boostcore.train(data, **{"loss": "squared_error", **params})
