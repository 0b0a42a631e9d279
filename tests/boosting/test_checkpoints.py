import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

from boostcore import Dataset, GradientBoostingClassifier, GradientBoostingRegressor, Model, load, train
from boostcore.boosting import checkpoints

rng, N = np.random.default_rng(0), 400
X = rng.normal(size=(N, 4))
Y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=N) / 3
GROUPS = np.arange(N) // 10
SHORT = {"n_estimators": 12}
HELD = {"X_val": X[:99] + 0.1, "y_val": Y[:99]}


def tilted(weight):
    def loss(y, raw):
        hessian = np.where(raw > y, weight, 1.0)
        return hessian * (raw - y), hessian

    return loss


def power_of_error(power):
    return lambda y, response: np.mean(np.abs(y - response) ** power)


def fit(path=None, callbacks=(), **given):
    arguments = {name: given.pop(name) for name in ("X_val", "y_val", "groups", "sample_weight") if name in given}
    return GradientBoostingRegressor(checkpoint_path=path, n_jobs=1, **given).fit(
        X, Y, callbacks=callbacks, **arguments
    )


CHANGES = {
    "depth": (SHORT | {"max_depth": 1}, SHORT | {"max_depth": 6}),
    "a limit left out": (SHORT | {"max_depth": 1}, SHORT),
    "a rate left to be chosen": (SHORT | {"learning_rate": 0.01}, SHORT),
    "rounds left to be chosen": (SHORT, {}),
    "chosen rounds now given": ({}, {"n_estimators": 2000}),
    "a chosen value that implies others": (SHORT, SHORT | {"max_leaf_nodes": 16}),
    "seed": (SHORT, SHORT | {"random_state": 1}),
    "loss": (SHORT, SHORT | {"loss": "absolute_error"}),
    "link": (SHORT, SHORT | {"loss": tilted(1)}),
    "quantile": (SHORT | {"loss": "quantile"}, SHORT | {"loss": "quantile", "quantile": 0.9}),
    "function": (SHORT | {"loss": tilted(2)}, SHORT | {"loss": tilted(3)}),
    "constraint": (SHORT, SHORT | {"monotonic_cst": {0: 1}}),
    "bins": (SHORT, SHORT | {"max_bins": 9}),
    "start": (SHORT, SHORT | {"init": 3}),
    "weights": (SHORT, SHORT | {"sample_weight": 1 + GROUPS}),
    "groups": (SHORT, SHORT | {"groups": GROUPS}),
    "cv added": ({}, {"cv": 2}),
    "cv changed": ({"cv": 2}, {"cv": KFold(2)}),
    "most rounds under cv": (SHORT | {"cv": 2, "early_stopping": True}, {"cv": 2}),
    "early stopping": (SHORT, SHORT | {"early_stopping": True}),
    "validation rows": (HELD, HELD | {"y_val": -Y[:99]}),
    "metric": (HELD, HELD | {"metrics": ["mae"]}),
    "metric function": (HELD | {"metrics": [power_of_error(1)]}, HELD | {"metrics": [power_of_error(4)]}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_checkpoint_resumes_its_own_fit_and_refuses_another(change, tmp_path):
    (own, other), path, seen = CHANGES[change], tmp_path / "fit", []
    fit(path, [lambda progress: progress.round == 7], **own)
    n_saved, saved = load(path).n_rounds, path.read_bytes()
    with pytest.raises(ValueError, match="The checkpoint"):
        fit(path, **other)
    assert path.read_bytes() == saved

    resumed, unbroken = fit(path, [lambda progress: seen.append(progress.round)], **own), fit(**own)
    assert seen[0] == n_saved + 1
    assert_array_equal(resumed.predict(X), unbroken.predict(X))
    assert resumed.history_ == unbroken.history_
    assert_array_equal(fit(path, **own).predict(X), unbroken.predict(X))


def test_a_checkpoint_under_other_class_weights_is_refused(tmp_path):
    classifier = GradientBoostingClassifier(n_estimators=3, class_weight={True: 4}, checkpoint_path=tmp_path / "fit")
    classifier.fit(X, Y > 0)
    with pytest.raises(ValueError, match="other weights"):
        classifier.set_params(class_weight=None).fit(X, Y > 0)


def test_a_checkpoint_that_went_on_from_a_model_is_no_fresh_fit(tmp_path):
    data, params = Dataset(X, Y), {"loss": "squared_error", "learning_rate": 0.1, "max_depth": 4}
    start = train(data, n_estimators=3, **params | {"max_depth": 1})
    train(data, n_estimators=3, init_model=start, checkpoint_path=tmp_path / "fit", **params)
    with pytest.raises(ValueError, match="The checkpoint"):
        train(data, n_estimators=6, checkpoint_path=tmp_path / "fit", **params)


def test_a_drawn_seed_is_the_checkpoints(tmp_path):
    first = fit(tmp_path / "fit", [lambda progress: progress.round == 5], random_state=None, **SHORT)
    expected = fit(random_state=first.params_["random_state"], **SHORT)
    assert_array_equal(fit(tmp_path / "fit", random_state=None, **SHORT).predict(X), expected.predict(X))


def test_more_rounds_go_on_at_the_checkpoints_rate(tmp_path):
    first = fit(tmp_path / "fit", **SHORT)
    expected = fit(**first.params_ | {"n_estimators": 20})
    assert_array_equal(fit(tmp_path / "fit", n_estimators=20).predict(X), expected.predict(X))


def test_a_warm_start_on_new_rows_may_keep_its_checkpoint_path(tmp_path):
    warm = fit(tmp_path / "fit", warm_start=True, **SHORT).set_params(n_estimators=15).fit(X, Y + 1)
    assert_array_equal(load(tmp_path / "fit").predict(X), warm.predict(X))
    assert warm.n_estimators_ == 15


@pytest.fixture
def saved_rounds(monkeypatch):
    """On a clock where a round takes one tick, and a save takes one for every ten of its rounds."""
    now, rounds, save = [0.0], [], Model.save

    def slow_save(model, path):
        now[0] += model.n_rounds / 10
        rounds.append(model.n_rounds)
        save(model, path)

    def tick(progress):
        now[0] += 1

    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(Model, "save", slow_save)
    return rounds, tick


def test_the_trees_that_are_saved_grow_in_step_with_the_fit(saved_rounds, tmp_path):
    rounds, tick = saved_rounds
    fit(tmp_path / "fit", [tick], n_estimators=2000, learning_rate=0.01, max_depth=1)
    assert rounds[:10] == list(range(10, 101, 10))
    assert sum(rounds[10:]) < 3 * 2000
    assert all(later <= 2 * earlier + 10 for earlier, later in itertools.pairwise(rounds))
    assert rounds[-1] == 2000


def test_a_fit_that_fails_makes_the_save_that_it_put_off(saved_rounds, tmp_path):
    def fail(progress):
        if progress.round == 333:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "fit", [saved_rounds[1], fail], n_estimators=500, learning_rate=0.01, max_depth=1)
    assert saved_rounds[0][-2:] == [200, 330]
    assert load(tmp_path / "fit").n_rounds == 330
