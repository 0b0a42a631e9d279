import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from boostcore import Dataset, GradientBoostingClassifier, GradientBoostingRegressor, load, train

rng, N = np.random.default_rng(0), 2400
shop = rng.integers(0, 400, N)
X = {
    "a": rng.normal(size=N),
    "b": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N)),
    "town": rng.choice(["Ely", "Rye", "Wem"], N),
    "shop": np.char.add("s", shop.astype(str)),
}
Y = X["a"] + (X["town"] == "Rye") + rng.normal(size=400)[shop] + rng.normal(size=N)
OFFSET = rng.normal(0, 0.3, N)
SAMPLING = {
    "learning_rate": 0.1,
    "subsample": 0.7,
    "split_subsample": 0.7,
    "max_features": 0.75,
    "max_leaf_nodes": 8,
    "n_jobs": 1,
}
JOBS = {
    "regression": (Y, None, {"loss": "squared_error"}),
    "two classes": (Y > 0, None, {"loss": "log_loss"}),
    "many classes": (np.digitize(Y, [-1, 1]), None, {"loss": "log_loss", "class_weight": {0: 2.0}}),
    "symmetric": (Y, None, {"loss": "squared_error", "growth": "symmetric"}),
    "shared trees": (np.digitize(Y, [-1, 1]), None, {"loss": "log_loss", "growth": "symmetric"}),
    "quantiles": (Y, None, {"loss": "quantile", "quantile": [0.2, 0.8]}),
    "huber": (Y, None, {"loss": "huber"}),
    "offset": (np.abs(Y).round(), OFFSET, {"loss": "poisson"}),
    "line search": (Y, None, {"loss": "squared_error", "leaf_update": "line_search"}),
}


def fit(data=None, **params):
    return train(Dataset(X, Y) if data is None else data, **{"loss": "squared_error"} | SAMPLING | params)


def assert_same(model, expected):
    for name in ("feature", "threshold", "value"):
        assert_array_equal(model.nodes()[name], expected.nodes()[name])
    assert_array_equal(model.predict(X, offset=0), expected.predict(X, offset=0))
    assert model.history == expected.history


@pytest.mark.parametrize("job", JOBS)
def test_ten_more_rounds_under_the_stored_parameters_equal_twenty(job, tmp_path):
    y, offset, params = JOBS[job]
    data = Dataset(X, y, offset=offset)
    fit(data, n_estimators=10, **params).save(tmp_path / "half")
    more = train(Dataset(X, y, offset=offset), loss=params["loss"], n_estimators=10, init_model=load(tmp_path / "half"))
    assert "shop" in more.nodes()["feature_name"]
    assert_same(more, fit(data, n_estimators=20, **params))


@pytest.mark.parametrize("job", JOBS)
def test_a_warm_start_from_ten_rounds_equals_twenty(job):
    y, offset, params = JOBS[job]
    kind = GradientBoostingClassifier if params["loss"] == "log_loss" else GradientBoostingRegressor
    warm, seen = kind(n_estimators=10, warm_start=True, **params, **SAMPLING).fit(X, y, offset=offset), []
    warm.set_params(n_estimators=20).fit(X, y, offset=offset, callbacks=[lambda progress: seen.append(progress.round)])
    assert seen == list(range(11, 21))
    assert_same(warm.model_, kind(n_estimators=20, **params, **SAMPLING).fit(X, y, offset=offset).model_)


def test_given_parameters_replace_the_stored_ones():
    more = train(Dataset(X, Y), loss="squared_error", n_estimators=1, max_leaf_nodes=2, init_model=fit(n_estimators=2))
    assert np.bincount(more.nodes()["tree"]).tolist() == [15, 15, 3]


KILLED_FIT = """
import os, pickle, signal, sys
import boostcore
X, y, params, last = pickle.load(sys.stdin.buffer)
def die(progress):
    if progress.round == last:
        os.kill(os.getpid(), signal.SIGKILL)
boostcore.train(boostcore.Dataset(X, y), callbacks=[die], **params)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("stopping", [False, True])
def test_a_killed_fit_resumes_to_the_unbroken_model(stopping, tmp_path):
    params = SAMPLING | {"loss": "squared_error", "n_estimators": 60, "learning_rate": 0.5}
    params |= {"early_stopping": stopping, "n_iter_no_change": 8}
    unbroken, seen = fit(**params), []
    assert (unbroken.n_rounds < 50) == stopping
    # Under early stopping the checkpoint is past the best round, to which the resumed fit must go back.
    last = unbroken.n_rounds + 5 if stopping else 14
    params |= {"checkpoint_path": str(tmp_path / "fit"), "checkpoint_every": 3}
    child = subprocess.run([sys.executable, "-c", KILLED_FIT], input=pickle.dumps((X, Y, params, last)), check=False)
    assert child.returncode == -signal.SIGKILL
    assert_same(fit(callbacks=[lambda progress: seen.append(progress.round)], **params), unbroken)
    assert seen[0] == last // 3 * 3 + 1
    assert_same(fit(**params), unbroken)


@pytest.mark.parametrize("job", ["regression", "many classes"])
def test_a_default_fit_resumes_to_the_unbroken_model(job, tmp_path):
    y, _, params = JOBS[job]
    data, saving = Dataset(X, y), params | {"checkpoint_path": tmp_path / "fit"}
    assert train(data, callbacks=[lambda progress: progress.round == 23], **saving).n_rounds == 23
    assert_same(train(data, **saving), train(data, **params))


@pytest.mark.parametrize("from_a_model", [False, True])
@pytest.mark.parametrize(
    "change", [{"y": Y + 1}, {"X": {"a": X["a"][::-1]}}, {"sample_weight": np.exp(OFFSET)}, {"offset": OFFSET}], ids=min
)
def test_a_checkpoint_of_other_data_is_an_error(change, from_a_model, tmp_path):
    given = {"X": {"a": X["a"]}, "y": Y}
    start = fit(Dataset(**given), n_estimators=2) if from_a_model else None
    fit(Dataset(**given), n_estimators=2, init_model=start, checkpoint_path=tmp_path / "fit")
    with pytest.raises(ValueError, match="other data"):
        fit(Dataset(**given | change), n_estimators=4, init_model=start, checkpoint_path=tmp_path / "fit")


def test_a_checkpoint_resumes_only_from_the_model_that_it_went_on_from(tmp_path):
    other = X | {"a": X["a"] * 3, "town": np.where(X["town"] == "Ely", "Ayr", X["town"])}
    data, start = Dataset(X, Y), fit(Dataset(other, Y / 10), n_estimators=2, early_stopping=True)
    plain = {"n_estimators": 12, "early_stopping": True, "n_iter_no_change": 3, "learning_rate": 0.3}
    params = plain | {"checkpoint_path": tmp_path / "fit"}
    fit(data, init_model=start, callbacks=[lambda progress: progress.round == 7], **params)
    assert_same(fit(data, init_model=start, **params), fit(data, init_model=start, **plain))
    with pytest.raises(ValueError, match="another model"):
        fit(data, init_model=fit(data, n_estimators=2), **params)


def test_more_rounds_on_new_data_fit_what_the_old_trees_leave_on_raw_values():
    old = fit(n_estimators=5)
    new = {"a": X["a"] * 1.7, "b": X["b"], "town": np.where(X["a"] > 0, "Ayr", "Rye"), "shop": X["shop"][::-1]}
    y = Y + 50 * (new["town"] == "Ayr")
    exact = {"subsample": 1.0, "split_subsample": 1.0, "max_features": 1.0, "learning_rate": 1, "l2_regularization": 0}
    more = fit(Dataset(new, y), n_estimators=1, init_model=old, max_leaf_nodes=2, **exact)
    assert more.categories["town"] == ("Ayr", "Ely", "Rye", "Wem")
    for table in (X, new):
        assert_array_equal(more.predict(table, n_rounds=5), old.predict(table))
    residuals, leaves = y - old.predict(new), more.predict(new, output="leaf")[:, -1]
    means = np.array([residuals[leaves == leaf].mean() for leaf in leaves])
    assert_allclose(more.predict(new), old.predict(new) + means, atol=1e-3)


@pytest.mark.parametrize(("limit", "n_rounds"), [(0.01, 1), (350, 4)])
def test_max_time_ends_with_the_round_in_which_it_passes(limit, n_rounds, monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def take_100_seconds(progress):
        now[0] += 100

    model = fit(n_estimators=20, max_time=limit, callbacks=[take_100_seconds])
    assert_same(model, fit(n_estimators=20).truncate(n_rounds))
