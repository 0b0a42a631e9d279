import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from boostcore import Dataset, GradientBoostingRegressor, cross_validate, train

rng, N = np.random.default_rng(0), 900
X = rng.integers(0, 20, (N, 3)).astype(float)
Y = X[:, 0] / 5 - 2 + rng.normal(size=N)
OFFSET, GROUPS = rng.normal(0, 0.5, N), rng.integers(0, 30, N)
COUNTS = rng.poisson(np.exp(X[:, 0] / 10 + OFFSET))
PARAMS = {"n_estimators": 6, "l2_regularization": 1.0, "learning_rate": 0.1, "max_leaf_nodes": 6, "n_jobs": 1}


@pytest.mark.parametrize(
    ("loss", "y", "offset", "metric"),
    [
        ("squared_error", Y, None, mean_squared_error),
        ("log_loss", Y > 0, None, log_loss),
        ("log_loss", np.digitize(Y, [-1, 1]), None, log_loss),
        ("poisson", COUNTS, OFFSET, mean_poisson_deviance),
    ],
)
def test_scores_and_predictions_are_those_of_models_trained_on_each_fold(loss, y, offset, metric):
    weights = 1.0 + GROUPS % 3
    data = Dataset(X, y, offset=offset, sample_weight=weights)
    result = cross_validate(data, loss=loss, cv=KFold(3), **PARAMS)
    for scores, (rest, test) in zip(result.scores[loss], KFold(3).split(X), strict=True):
        model, own = train(data.subset(rest), loss=loss, **PARAMS), None if offset is None else offset[test]
        stages = [model.predict(X[test], offset=own, n_rounds=number) for number in range(1, 7)]
        assert_allclose(result.predictions[test], stages[-1], atol=1e-12)
        assert_allclose(scores, [metric(y[test], stage, sample_weight=weights[test]) for stage in stages])
    assert result.best_round == result.scores[loss].mean(axis=0).argmin() + 1


def test_a_many_valued_noise_column_leaks_nothing():
    rng = np.random.default_rng(1)
    data = Dataset({"id": rng.integers(0, 1000, 4000).astype(str)}, rng.random(4000) < 0.5)
    result = cross_validate(data, loss="log_loss", cv=4, metrics=["auc"], **PARAMS)
    assert all(model.importances("count")[0] > 0 for model in result.models)
    assert result.scores["auc"][:, -1].mean() == pytest.approx(0.5, abs=0.04)


def test_a_group_is_never_predicted_by_a_model_that_saw_it():
    data = Dataset(GROUPS[:, None], 100.0 * (GROUPS == 7))
    assert cross_validate(data, loss="squared_error", cv=3, **PARAMS).predictions[GROUPS == 7].min() > 10
    grouped = cross_validate(data, loss="squared_error", cv=3, groups=GROUPS, **PARAMS)
    assert_allclose(grouped.predictions[GROUPS == 7], 0, atol=1e-9)


def test_rows_of_no_weight_are_as_if_absent():
    kept, params = np.arange(N) % 4 > 0, PARAMS | {"loss": "squared_error", "cv": 3}
    result = cross_validate(Dataset(X, np.where(kept, Y, 1e6), sample_weight=kept * 1.0), groups=GROUPS, **params)
    expected = cross_validate(Dataset(X[kept], Y[kept]), groups=GROUPS[kept], **params)
    assert_allclose(result.scores["squared_error"], expected.scores["squared_error"])
    assert_allclose(result.predictions[kept], expected.predictions)
    assert np.isnan(result.predictions[~kept]).all()


@pytest.mark.parametrize(("cv", "groups"), [(TimeSeriesSplit(3), None), (GroupKFold(3), GROUPS)])
@pytest.mark.parametrize("limit", [{}, {"n_estimators": 100, "early_stopping": True}])
def test_cv_chooses_the_rounds_of_least_mean_loss_and_the_fit_uses_all_the_rows(cv, groups, limit):
    params = {"learning_rate": 0.3, "max_leaf_nodes": 4, "min_samples_leaf": 10, "init": 0.0, "n_jobs": 1}
    params["derived_features"] = False
    chosen = GradientBoostingRegressor(cv=cv, n_iter_no_change=3, **params, **limit).fit(X, Y, groups=groups)
    by_fold = []
    for rest, test in cv.split(X, Y, groups):
        stages = GradientBoostingRegressor(n_estimators=40, **params).fit(X[rest], Y[rest]).staged_predict(X[test])
        by_fold.append([mean_squared_error(Y[test], stage) for stage in stages])
    losses = chosen.history_["validation_squared_error"]
    assert_allclose(losses, np.mean(by_fold, axis=0)[: len(losses)])
    assert chosen.n_estimators_ == np.argmin(losses) + 1 == len(losses) - 3
    assert_array_equal(chosen.predict(X), GradientBoostingRegressor(**chosen.params_).fit(X, Y).predict(X))
    assert chosen.model_.nodes()["n_rows"][0] == N


def test_cv_scores_a_given_number_of_rounds_and_keeps_them_all():
    params = PARAMS | {"init": 0.0, "derived_features": False}
    scored = GradientBoostingRegressor(cv=3, **params).fit(X, Y)
    expected = cross_validate(Dataset(X, Y), loss="squared_error", cv=3, **params).scores["squared_error"].mean(axis=0)
    assert_allclose(scored.history_["validation_squared_error"], expected)
    assert_array_equal(scored.predict(X), GradientBoostingRegressor(**params).fit(X, Y).predict(X))


def test_a_checkpoint_under_cv_resumes_to_the_rounds_that_were_chosen(tmp_path):
    make = functools.partial(GradientBoostingRegressor, cv=3, checkpoint_every=1)
    whole = make().fit(X, Y)
    make(checkpoint_path=tmp_path / "model").fit(X, Y, callbacks=[lambda progress: progress.round == 5])
    assert_array_equal(make(checkpoint_path=tmp_path / "model").fit(X, Y).predict(X), whole.predict(X))


def test_a_random_hold_out_keeps_groups_whole():
    seen = []

    def record(y, response):
        seen.append(y.copy())
        return 0.0

    GradientBoostingRegressor(n_estimators=1, learning_rate=1, early_stopping=True, metrics=[record]).fit(
        X, GROUPS, groups=GROUPS
    )
    held, rest = sorted(seen, key=len)
    assert (len(set(held)), len(set(rest)), len(held) + len(rest)) == (3, 27, N)


@pytest.mark.parametrize("by_name", [False, True])
def test_an_offset_is_added_in_prediction_and_validation(by_name):
    plain = {"a": X[:, 0], "b": X[:, 1]}
    table, given = (plain | {"log_years": OFFSET}, None) if by_name else (plain, OFFSET)
    regressor = GradientBoostingRegressor(loss="poisson", early_stopping=False, **PARAMS)
    regressor.fit(table, COUNTS, offset="log_years" if by_name else OFFSET, X_val=table, y_val=COUNTS, offset_val=given)
    model, expected = regressor.model_, regressor.predict(plain, offset=0) * np.exp(OFFSET)
    assert model.feature_names == ("a", "b")
    assert_allclose(model.predict(plain, n_rounds=0, offset=0), COUNTS.sum() / np.exp(OFFSET).sum())
    assert_allclose(regressor.predict(table, offset=given), expected)
    row = {name: values[0] for name, values in table.items()}
    assert model.predict_row(row, offset=None if by_name else OFFSET[0]) == pytest.approx(expected[0])
    assert regressor.history_["validation_poisson"][-1] == pytest.approx(mean_poisson_deviance(COUNTS, expected))
    for without in (
        lambda: regressor.predict(plain),
        lambda: model.predict_row({"a": 1, "b": 2}),
        lambda: model.predict_row([1, 2]),
        lambda: regressor.fit(table, COUNTS, offset="log_years" if by_name else OFFSET, X_val=plain, y_val=COUNTS),
    ):
        with pytest.raises(ValueError, match="offset"):
            without()


@pytest.mark.parametrize("metric", ["log_loss", "auc"])
def test_the_folds_stop_together_at_their_best_mean(metric):
    data, params = Dataset(X, Y > 0), PARAMS | {"loss": "log_loss", "learning_rate": 0.5, "metrics": [metric], "cv": 3}
    stopped = cross_validate(data, **params | {"n_estimators": 500, "n_iter_no_change": 4})
    whole = cross_validate(data, **params | {"n_estimators": stopped.best_round + 4})
    assert_array_equal(stopped.scores[metric], whole.scores[metric])
    assert [model.n_rounds for model in stopped.models] == [whole.best_round] * 3
    best = cross_validate(data, **params | {"n_estimators": whole.best_round})
    assert_array_equal(stopped.predictions, best.predictions)


def test_callbacks_see_the_mean_over_the_folds_and_stop_them_all():
    seen = []

    def watch(progress):
        seen.append((progress.model.n_rounds, progress.metrics["validation_squared_error"]))
        return progress.round == 4

    result = cross_validate(Dataset(X, Y), loss="squared_error", cv=3, callbacks=[watch], **PARAMS)
    assert_allclose(seen, list(enumerate(result.scores["squared_error"].mean(axis=0), start=1)))
    assert result.scores["squared_error"].shape == (3, 4)


def test_max_time_stops_every_fold():
    result = cross_validate(Dataset(X, Y), loss="squared_error", cv=3, max_time=1e-9, **PARAMS)
    assert [model.n_rounds for model in result.models] == [1, 1, 1]


def test_groups_reach_the_pilots_of_the_folds():
    data, (rest, test) = Dataset(X, Y), next(GroupKFold(3).split(X, Y, GROUPS))
    result = cross_validate(data, loss="squared_error", cv=[(rest, test)], groups=GROUPS)
    expected = train(data.subset(rest), loss="squared_error", groups=GROUPS[rest])
    assert_array_equal(result.models[0].predict(X), expected.predict(X))


@pytest.mark.parametrize("params", [{"checkpoint_path": "fit"}, {"validation_fraction": 0.3}], ids=min)
def test_what_folds_cannot_obey_is_refused(params):
    with pytest.raises(ValueError, match=min(params)):
        cross_validate(Dataset(X, Y), loss="squared_error", **params)
