import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier

import boostcore as bc

rng, N = np.random.default_rng(0), 1500
X = pd.DataFrame({"a": rng.normal(size=2 * N), "b": rng.normal(size=2 * N), "town": rng.choice(list("xyz"), 2 * N)})
Y = (X["a"] + X["b"] ** 2 + rng.normal(size=2 * N)).to_numpy()
ESTIMATORS = [
    bc.GradientBoostingRegressor(n_estimators=5),
    bc.GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9], n_estimators=20),
    bc.GradientBoostingClassifier(),
    bc.GradientBoostingClassifier(early_stopping=True),
    bc.DecisionTreeClassifier(),
    bc.RandomForestRegressor(n_estimators=3),
    bc.AdaBoostClassifier(n_estimators=3),
    bc.GradientDescentRegressor(),
    bc.ComponentwiseClassifier(n_estimators=5),
]


def refused():
    return pytest.raises(ValueError, match="trained on many of these rows")


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_training_rows_do_not_calibrate_and_new_rows_do(estimator):
    y = np.where(Y > 1, "high", "low") if is_classifier(estimator) else Y
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(X[:N], y[:N])))
    for rows in (np.arange(N), rng.permutation(N), np.arange(300), np.arange(2 * N), np.arange(N - 500, N + 500)):
        with refused():
            fitted.conformalize(X.iloc[rows, ::-1], y[rows])
    for rows in (slice(N, None), slice(N, N + 20), slice(N - 20, None)):
        fitted.conformalize(X[rows], y[rows])


def test_rows_are_known_in_another_container():
    matrix = np.where(np.abs(X[["a", "b"]]) < 0.3, 0, X[["a", "b"]])
    containers = [matrix, scipy.sparse.csr_array(matrix), pd.DataFrame(matrix)]
    for own, other in zip(containers, containers[1:] + containers[:1], strict=True):
        with refused():
            bc.DecisionTreeClassifier().fit(own, Y > 1).conformalize(other[:N], Y[:N] > 1)


def test_rows_are_known_however_the_model_came_by_them():
    first, later, offset = (X[:N], Y[:N]), (X[N:], Y[N:]), np.sin(np.arange(N))
    params = {"loss": "squared_error", "n_estimators": 20}
    model = bc.train(bc.Dataset.from_batches(lambda: [first]), **params)
    longer, stream = bc.train(bc.Dataset(*later), init_model=model, **params), bc.GradientDescentRegressor()
    for rows in np.array_split(np.arange(N), 30):
        stream.partial_fit(X.iloc[rows], Y[rows])
    for call in (
        lambda: model.truncate(9).conformalize(*first),
        lambda: longer.conformalize(*first),
        lambda: longer.conformalize(*later),
        lambda: bc.refit(model, *later).conformalize(*later),
        lambda: stream.conformalize(*first),
        lambda: bc.train(bc.Dataset(*first, offset=offset), **params).conformalize(*first, offset=offset),
    ):
        with refused():
            call()


@pytest.mark.parametrize("kind", [bc.GradientBoostingClassifier, bc.DecisionTreeClassifier])
@pytest.mark.parametrize("n_values", [2, 5, 12, 40])
def test_new_rows_of_a_coarse_table_calibrate_though_they_equal_old_ones(kind, n_values):
    table = np.random.default_rng(n_values).integers(0, n_values, (2 * N, 2))
    y = table.sum(axis=1) + rng.normal(size=2 * N) > n_values
    fitted = kind().fit(table[:N], y[:N])
    for n_rows in (10, 50, 300, N):
        fitted.conformalize(table[N : N + n_rows], y[N : N + n_rows])
    with refused():
        fitted.conformalize(table[:N], y[:N])


def test_a_prefit_blend_refuses_the_rows_that_a_member_memorised():
    blend = bc.BlendingRegressor([bc.DecisionTreeRegressor().fit(X[:N], Y[:N])], cv="prefit")
    with refused():
        blend.fit(X[:N], Y[:N])
    assert blend.fit(X[N:], Y[N:]).weights_.tolist() == [1]
