from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, huber, softmax
from sklearn import metrics as sk

import boostcore

rng = np.random.default_rng(0)
X, WEIGHTS, QUERIES = rng.normal(size=(400, 3)), rng.uniform(0.1, 3, 400), rng.integers(0, 25, 400)
SIGNAL = X[:, 0] + rng.normal(size=400)
AMOUNT, TWO, THREE = np.exp(SIGNAL / 2), (SIGNAL > 0) * 1, np.digitize(SIGNAL, [-0.5, 1])
PARTS = {"training": slice(250), "validation": slice(250, None)}


def assert_recorded(metric, expected, y, queries=None, **params):
    """Compare each round of the history with `expected(y, response, sample_weight=)` of that round's predictions."""
    given = [{"query_id": None if queries is None else queries[rows]} for rows in PARTS.values()]
    training, validation = (
        boostcore.Dataset(X[rows], y[rows], sample_weight=WEIGHTS[rows], **more)
        for rows, more in zip(PARTS.values(), given, strict=True)
    )
    params |= {"n_estimators": 3, "max_leaf_nodes": 4, "early_stopping": False}
    model = boostcore.train(training, validation=validation, metrics=[metric], **params)
    for (part, rows), more in zip(PARTS.items(), given, strict=True):
        more = {} if queries is None else more
        stages = [model.truncate(n).predict(X[rows]) for n in (1, 2, 3)]
        wanted = [expected(y[rows], response, sample_weight=WEIGHTS[rows], **more) for response in stages]
        assert_allclose(model.history[f"{part}_{getattr(metric, '__name__', metric)}"], wanted, rtol=1e-6)


def mean_of(function):
    return lambda y, response, sample_weight: np.average(function(y, response), weights=sample_weight)


REGRESSION = {
    "squared_error": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "absolute_error": sk.mean_absolute_error,
    "mae": sk.mean_absolute_error,
    "huber": mean_of(lambda y, response: huber(0.4, y - response)),
    "quantile": partial(sk.mean_pinball_loss, alpha=0.7),
    "poisson": sk.mean_poisson_deviance,
    "gamma": sk.mean_gamma_deviance,
    "tweedie": partial(sk.mean_tweedie_deviance, power=1.3),
}


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("metric", REGRESSION)
def test_regression_metrics_equal_scikit_learns(metric, loss):
    settings = {"quantile": {"quantile": 0.7}, "huber": {"huber_delta": 0.4}, "tweedie": {"tweedie_power": 1.3}}
    assert_recorded(metric, REGRESSION[metric], AMOUNT, loss=loss, **settings.get(metric, {}))


EXPONENTIAL = mean_of(lambda y, response: np.sqrt(1 / response - 1) ** (2 * y - 1))


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("log_loss", sk.log_loss),
        ("exponential", EXPONENTIAL),
        ("accuracy", mean_of(lambda y, response: (response > 0.5) == y)),
        ("auc", sk.roc_auc_score),
        ("average_precision", sk.average_precision_score),
    ],
)
def test_metrics_of_two_classes_equal_scikit_learns(metric, expected, loss):
    assert_recorded(metric, expected, TWO, loss=loss)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("log_loss", sk.log_loss),
        ("accuracy", mean_of(lambda y, response: response.argmax(axis=1) == y)),
        ("auc", partial(sk.roc_auc_score, multi_class="ovr")),
        ("average_precision", sk.average_precision_score),
    ],
)
def test_metrics_of_three_classes_equal_scikit_learns(metric, expected):
    assert_recorded(metric, expected, THREE, loss="log_loss")


@pytest.mark.parametrize("y", [TWO, THREE])
def test_hinge_equals_scikit_learns(y):
    assert_recorded("hinge", sk.hinge_loss, y, loss="hinge")


def average_precision_of_top_5(relevance, scores):
    hits = [each > 0 for _, each in sorted(zip(-scores, relevance, strict=True))]
    return sum(sum(hits[: rank + 1]) / (rank + 1) for rank in range(len(hits[:5])) if hits[rank]) / max(
        min(sum(hits), 5), 1
    )


@pytest.mark.parametrize(
    ("metric", "of_query"),
    [("ndcg@5", lambda y, scores: sk.ndcg_score([2**y - 1], [scores], k=5)), ("map@5", average_precision_of_top_5)],
)
def test_ranking_metrics_average_over_weighted_queries(metric, of_query):
    def expected(y, scores, sample_weight, query_id):
        queries = [query_id == query for query in np.unique(query_id)]
        values = [of_query(y[rows], scores[rows]) for rows in queries]
        return np.average(values, weights=[sample_weight[rows].mean() for rows in queries])

    assert_recorded(metric, expected, THREE * (QUERIES % 10 > 0), QUERIES % 10, loss="lambdarank")


def test_a_function_gets_the_response_and_the_weights():
    assert_recorded(sk.r2_score, sk.r2_score, AMOUNT, loss="gamma")


@pytest.mark.parametrize(("greater_is_better", "kept"), [(False, 2), (True, 3)])
def test_early_stopping_follows_the_direction_of_a_function(greater_is_better, kept):
    values = np.repeat([5, 1, 9, 4, 4, 4], 2).tolist()  # training and validation, round by round

    def scripted(y, response):
        return values.pop(0)

    scripted.greater_is_better = greater_is_better
    model = boostcore.GradientBoostingRegressor(metrics=[scripted, "rmse"], n_estimators=6)
    assert model.fit(X, SIGNAL, X_val=X, y_val=SIGNAL).n_estimators_ == kept


@pytest.mark.parametrize(
    ("name", "y", "function"),
    [
        ("squared_error", SIGNAL, lambda y, raw: (raw - y, np.ones(len(y)))),
        ("log_loss", TWO, lambda y, raw: (expit(raw) - y, expit(raw) * expit(-raw))),
    ],
)
def test_a_custom_loss_fits_as_the_built_in_one(name, y, function):
    family = boostcore.GradientBoostingRegressor if y is SIGNAL else boostcore.GradientBoostingClassifier
    fits = [
        family(loss=loss, init=0, n_estimators=4, learning_rate=0.1, max_leaf_nodes=4).fit(X, y, WEIGHTS)
        for loss in (name, function)
    ]
    assert_allclose(*(fit.model_.predict(X, output="raw") for fit in fits), atol=1e-5)


def test_a_custom_loss_gets_a_column_for_each_of_three_classes():
    def cross_entropy(y, raw):
        return softmax(raw, axis=1) - np.eye(3)[y.astype(int)], np.full(raw.shape, 0.25)

    labels = np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    model = boostcore.GradientBoostingClassifier(loss=cross_entropy, n_estimators=10).fit(X, labels)
    assert np.mean(model.predict(X) == labels) > 0.98


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, raw: (y * np.nan, y), "gradient that is NaN"),
        (lambda y, raw: (y, y * np.inf), "hessian that is NaN or infinite"),
        (lambda y, raw: (y[1:], y), r"gradient of shape \(399,\)"),
        (lambda y, raw: (y, y[:, None]), r"hessian of shape \(400, 1\)"),
        (lambda y, raw: (y, -y), "negative"),
        (lambda y, raw: y, "pair"),
    ],
)
def test_a_faulty_custom_loss_names_its_fault(function, message):
    with pytest.raises(ValueError, match=message):
        boostcore.train(boostcore.Dataset(X, AMOUNT), loss=function, n_estimators=2)


@pytest.mark.parametrize(
    ("loss", "wrong"), [("poisson", -1), ("tweedie", -1), ("gamma", 0), ("gamma", -1), ("exponential", 3)]
)
def test_a_target_out_of_range_names_the_loss(loss, wrong):
    with pytest.raises(ValueError, match=f"{loss} loss.*target y"):
        boostcore.train(boostcore.Dataset(X, np.append(TWO[1:] + 1, wrong)), loss=loss)


@pytest.mark.parametrize(
    ("metric", "message"),
    [("f1", "'f1'"), ("auc", "does not apply"), ("ndcg@3", "query_id"), (lambda y, response: np.nan, "NaN")],
)
def test_an_unusable_metric_names_its_cause(metric, message):
    with pytest.raises(ValueError, match=message):
        boostcore.train(boostcore.Dataset(X, AMOUNT), loss="squared_error", metrics=[metric], n_estimators=2)


def test_several_quantiles_never_cross():
    params = {"quantile": [0.45, 0.5, 0.55], "n_estimators": 30, "learning_rate": 0.5, "min_samples_leaf": 3}
    model = boostcore.GradientBoostingRegressor(loss="quantile", **params).fit(X, SIGNAL)
    for predicted in (model.predict(2 * X), *model.staged_predict(2 * X), model.model_.predict_row(2 * X[0])):
        assert np.shape(predicted)[-1] == 3
        assert np.diff(predicted).min() >= 0


def test_several_quantiles_record_their_mean_pinball_loss():
    def expected(y, response, sample_weight):
        losses = [sk.mean_pinball_loss(y, response[:, i], sample_weight=sample_weight, alpha=levels[i]) for i in (0, 1)]
        return np.mean(losses)

    levels = [0.48, 0.52]
    assert_recorded("quantile", expected, SIGNAL, loss="quantile", quantile=levels, learning_rate=1.0)
