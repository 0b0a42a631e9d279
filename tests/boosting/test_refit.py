import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from boostcore import Dataset, refit, train

rng, N = np.random.default_rng(0), 600
X = {"a": rng.normal(size=N), "b": rng.normal(size=N), "town": rng.choice(["Ely", "Rye", "Wem"], N)}
Y = X["a"] + (X["town"] == "Rye") + rng.normal(size=N)
WEIGHTS = rng.uniform(0.5, 2, N)
PARAMS = {"n_estimators": 4, "max_leaf_nodes": 5, "min_samples_leaf": 30, "subsample": 1.0, "learning_rate": 0.5}


@pytest.mark.parametrize(
    ("y", "extras", "params"),
    [
        (Y, {"sample_weight": WEIGHTS}, {"loss": "squared_error", "l1_regularization": 1, "l2_regularization": 5}),
        (Y, {}, {"loss": "squared_error", "monotonic_cst": {"b": 1}}),
        (Y, {"sample_weight": WEIGHTS * (X["b"] < 1)}, {"loss": "huber"}),
        (Y, {}, {"loss": "quantile", "quantile": [0.2, 0.8]}),
        (np.abs(Y).round(), {"offset": np.log(WEIGHTS)}, {"loss": "poisson"}),
        (Y > 0, {}, {"loss": "log_loss", "class_weight": "balanced"}),
        (np.digitize(Y, [-1, 1]), {}, {"loss": "log_loss", "class_weight": {0: 3}}),
        (np.digitize(Y, [-1, 1]), {"query_id": np.arange(N) % 40}, {"loss": "lambdarank"}),
    ],
)
def test_refitting_on_the_training_rows_reproduces_the_model(y, extras, params):
    model = train(Dataset(X, y, **extras), **PARAMS | params)
    assert_allclose(refit(model, X, y, **extras).predict(X, offset=0), model.predict(X, offset=0), atol=2e-3)


def test_refitted_leaves_are_the_mean_residuals_of_the_new_rows_and_0_without_any():
    model = train(Dataset(X, Y), loss="squared_error", l2_regularization=0, **PARAMS)
    y, used = 3 - 2 * Y + X["b"], X["a"] < 0
    refitted = refit(model, {name: values[used] for name, values in X.items()}, y[used], sample_weight=WEIGHTS[used])
    expected, leaves = np.full(N, np.average(y[used], weights=WEIGHTS[used])), model.predict(X, output="leaf")
    assert set(leaves[:, 0]) > set(leaves[used, 0])
    for tree in leaves.T:
        for leaf in np.unique(tree[used]):
            rows = used & (tree == leaf)
            expected[tree == leaf] += 0.5 * np.average((y - expected)[rows], weights=WEIGHTS[rows])
    assert_array_equal(refitted.predict(X, output="leaf"), leaves)
    assert_allclose(refitted.predict(X), expected, atol=1e-9)


def test_refitting_needs_the_offset_and_finds_its_column():
    y = np.abs(Y).round()
    with pytest.raises(ValueError, match="offset"):
        refit(train(Dataset(X, y, offset=X["b"]), loss="poisson", **PARAMS), X, y)
    model = train(Dataset(X, y, offset="b"), loss="poisson", **PARAMS)
    assert_allclose(refit(model, X, y).predict(X), model.predict(X), rtol=2e-3)
