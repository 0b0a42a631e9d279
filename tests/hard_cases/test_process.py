"""Threads, forks, interrupts, exceptions, damaged files and memory. `bench/robustness.py` measures them."""

import functools
import gc
import multiprocessing
import re
import resource
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import boostcore
from tests.hard_cases.learners import LEARNERS, X, Y, each_learner, each_of, trained

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

# Enough rows for the work to be shared between threads.
MANY = np.tile(X, (100, 1)) + np.random.default_rng(0).random((100 * len(X), 3))
MANY_Y = np.tile(Y, 100)
FAMILIES = {
    "boosting": boostcore.GradientBoostingRegressor(n_estimators=3, subsample=0.8, derived_features=False),
    "symmetric": boostcore.GradientBoostingClassifier(n_estimators=3, growth="symmetric", derived_features=False),
    "forest": boostcore.RandomForestRegressor(n_estimators=3, max_depth=4, max_bins=255),
    "adaboost": boostcore.AdaBoostClassifier(n_estimators=3, learning_rate=0.01, max_bins=255),
    "descent": boostcore.GradientDescentRegressor(max_iter=3, tol=None),
    "batch descent": boostcore.GradientDescentClassifier(method="batch", max_iter=3, tol=None),
    "componentwise": boostcore.ComponentwiseRegressor(n_estimators=3, loss="huber"),
}


def fitted(name, **params):
    estimator = clone(FAMILIES[name]).set_params(**params)
    return estimator.fit(MANY, np.digitize(MANY_Y, [4, 11]) if hasattr(estimator, "predict_proba") else MANY_Y).model_


def bits_of(name, n_jobs):
    return fitted(name, n_jobs=n_jobs).predict(MANY, n_jobs=n_jobs).tobytes()


def every_result(n_jobs):
    return [bits_of(name, n_jobs) for name in FAMILIES] + [each.fit(X, each.y)(X).tobytes() for each in LEARNERS]


@pytest.fixture(scope="module")
def on_one_thread():
    return every_result(1)


def in_forked_child(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as child:
        return child.apply_async(function, arguments).get(timeout=120)


def test_eight_threads_that_fit_and_predict_at_once_get_the_bits_of_one(on_one_thread):
    with ThreadPoolExecutor(8) as callers:
        assert all(result == on_one_thread for result in callers.map(every_result, [2] * 8))


@each_learner()
def test_eight_threads_may_share_a_model_from_its_first_use(learner):
    predict, together = learner.fit(X, learner.y), threading.Barrier(8)

    def predict_together(n_rows):
        together.wait()
        return predict(X[:n_rows]).tobytes() == learner.clean[:n_rows].tobytes()

    with ThreadPoolExecutor(8) as callers:
        assert all(callers.map(predict_together, [7, len(X)] * 4))


def test_eight_threads_may_share_a_dataset():
    data = boostcore.Dataset(MANY, MANY_Y)

    def bits(seed):
        model = boostcore.train(
            data, loss="huber", n_estimators=2, subsample=0.5, random_state=seed, n_jobs=2, derived_features=False
        )
        return model.predict(X).tobytes()

    with ThreadPoolExecutor(8) as callers:
        assert list(callers.map(bits, range(8))) == list(map(bits, range(8)))


def test_a_child_forked_after_fits_on_two_threads_gets_the_bits_of_one(on_one_thread):
    every_result(2)
    assert in_forked_child(every_result, 2) == on_one_thread


@pytest.fixture
def press_ctrl_c_soon():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    gc.disable()  # Python drops an interrupt that arrives in a finaliser
    yield timer.start
    timer.cancel()
    gc.enable()
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("name", FAMILIES)
def test_ctrl_c_ends_a_fit_and_leaves_no_trace_in_the_next(name, press_ctrl_c_soon, on_one_thread):
    endless = {"max_iter" if "descent" in name else "n_estimators": 10**5}
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        fitted(name, n_jobs=2, **endless)
    assert bits_of(name, 2) == on_one_thread[list(FAMILIES).index(name)]


def boost(**params):
    return boostcore.train(boostcore.Dataset(X, Y), **{"loss": "squared_error", "n_jobs": 2} | params)


def failing_member(fail):
    return type("Failing", (boostcore.DecisionTreeRegressor,), {"fit": fail})()


@each_of(
    "call",
    {
        "callback": lambda fail: boost(n_estimators=3, callbacks=[fail]),
        "estimator's callback": lambda fail: clone(FAMILIES["boosting"]).fit(X, Y, callbacks=[fail]),
        "loss": lambda fail: boost(n_estimators=3, loss=fail),
        "loss of a pilot": lambda fail: boost(loss=fail, metrics=["rmse"]),
        "metric": lambda fail: boost(n_estimators=3, metrics=[fail], validation=(X, Y)),
        "loss of a fold": lambda fail: boostcore.cross_validate(boostcore.Dataset(X, Y), loss=fail, n_estimators=3),
        "batches": lambda fail: boostcore.Dataset.from_batches(lambda: (each() for each in [lambda: (X, Y), fail])),
        "member of a blend": lambda fail: boostcore.BlendingRegressor([failing_member(fail)]).fit(X, Y),
        "black box": lambda fail: boostcore.AdaBoostRegressor(estimator=failing_member(fail), weighting="resample").fit(
            X, Y
        ),
    },
)
@pytest.mark.parametrize("kind", [ValueError, OverflowError, KeyboardInterrupt])
def test_an_exception_from_the_users_code_passes_through_unchanged(call, kind):
    error = kind("mine")

    def fail(*arguments):
        raise error

    with pytest.raises(kind) as raised:
        call(fail)
    assert raised.value is error


@each_of("estimator", FAMILIES)
def test_a_failed_fit_leaves_the_earlier_model(estimator):
    estimator = clone(estimator).fit(X, Y > 7)
    before = estimator.predict(X)
    with pytest.raises(ValueError, match="target y"):
        estimator.fit(X[:, :2], Y * np.nan)
    assert (estimator.predict(X) == before).all()


@pytest.mark.parametrize("name", FAMILIES)
def test_a_cut_or_altered_file_of_any_model_is_an_error(name, tmp_path):
    fitted(name).save(path := tmp_path / "model")
    whole = path.read_bytes()
    for place in np.linspace(0, len(whole) - 1, 11).astype(int):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=re.escape(str(path))):
                boostcore.load(path)


def save_to_a_full_disk(saved, path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    saved.save(path)


@pytest.mark.parametrize("make", [trained, boostcore.Dataset])
def test_a_failed_save_leaves_the_old_file_whole(make, tmp_path):
    (path := tmp_path / "saved").write_text("old")
    with pytest.raises(OSError, match="too large"):
        in_forked_child(save_to_a_full_disk, make(X, Y), path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


def outcomes_under_a_cap():
    """The rows are views that take no memory. Their target fits under the cap, and a fit's own arrays do not."""
    table, y = np.broadcast_to(X[0], (2**22, 3)), np.arange(2**22, dtype=np.uint8) % 2
    actions = [functools.partial(clone(each).set_params(n_jobs=1).fit, table, y) for each in FAMILIES.values()]
    actions.append(functools.partial(trained(X, Y).predict, np.broadcast_to(X[0], (2**30, 3))))
    in_use = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 2**10
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + 2**25,) * 2)
    for action in actions:
        with pytest.raises(MemoryError):
            action()
    return trained(X, Y).predict(X).tobytes()


@pytest.mark.ordinary_build
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
def test_running_out_of_memory_is_a_memory_error_and_no_worse():
    # A new process, since this one's heap may hold enough free memory for a fit.
    with multiprocessing.get_context("spawn").Pool(1) as child:
        assert child.apply_async(outcomes_under_a_cap).get(timeout=120) == trained(X, Y).predict(X).tobytes()
