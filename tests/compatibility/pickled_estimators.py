"""A pickle of every estimator, as each release wrote it. Add to this, but change nothing: old files need it."""

import numpy as np

import boostcore
from tests.compatibility.tables import FINITE, GRADES, NEW, SMALL, X, Y, amounts, table, without


def fitted(name, X, y, **params):
    return lambda: getattr(boostcore, name)(**params).fit(X, y)


def ranker():
    return boostcore.GradientBoostingRanker(**SMALL).fit(X, Y.astype(int) // 3, query_id=np.arange(80) // 8)


def blend(task, y):
    members = [(name, getattr(boostcore, name + task)()) for name in ("DecisionTree", "Componentwise")]
    return fitted(f"Blending{task}", FINITE, y, estimators=members, cv=2)


def streamed(name, y, params=None, **options):
    return lambda: getattr(boostcore, name)(**params or {}).partial_fit(FINITE, y, **options)


ESTIMATORS = {
    "boosting-regressor.estimator": fitted("GradientBoostingRegressor", X, Y, **SMALL),
    "boosting-classifier.estimator": fitted("GradientBoostingClassifier", X, GRADES, **SMALL),
    "boosting-ranker.estimator": ranker,
    **{
        f"{family.lower()}-{task.lower()}.estimator": fitted(family + task, rows, y, **params)
        for family, rows, params in [
            ("DecisionTree", X, {"max_depth": 3}),
            ("RandomForest", X, {"n_estimators": 20, "max_depth": 2, "oob_score": True}),
            ("AdaBoost", X, {"n_estimators": 3}),
            ("GradientDescent", FINITE, {"max_iter": 5, "tol": None}),
            ("Componentwise", FINITE, {"n_estimators": 6}),
        ]
        for task, y in [("Regressor", Y), ("Classifier", Y > 8)]
    },
    "blending-regressor.estimator": blend("Regressor", Y),
    "blending-classifier.estimator": blend("Classifier", Y > 8),
    "streamed-regressor.estimator": streamed("GradientDescentRegressor", Y),
    "streamed-classifier.estimator": streamed("GradientDescentClassifier", GRADES, classes=["high", "low", "mid"]),
    **{
        f"streamed-{loss}-regressor.estimator": streamed(
            "GradientDescentRegressor", Y, {"loss": loss, "average": True, "record_path": True, **more}
        )
        for loss, more in [("huber", {}), ("quantile", {"quantile": [0.2, 0.7]}), ("poisson", {})]
    },
}


def estimator_results(name, estimator):
    """A stream goes on with one more batch, which shows that its state is whole."""
    rows = {column: NEW[column] for column in estimator.feature_names_in_}
    if name.startswith("streamed"):
        more = table(100, 130)
        y = (
            amounts(more)
            if "regressor" in name
            else np.array(["low", "mid", "high"])[np.digitize(amounts(more), [6, 9])]
        )
        estimator.partial_fit(without(more, "depth"), y)
    found = {
        "fitted": sorted(attribute for attribute in vars(estimator) if attribute[0] != "_" and attribute[-1] == "_")
    }
    if hasattr(estimator, "cost_path_"):
        found |= {"coef_path": estimator.coef_path_, "cost_path": estimator.cost_path_}
    if hasattr(estimator, "predict_proba"):
        return found | {"labels": estimator.predict(rows).tolist(), "response": estimator.predict_proba(rows)}
    return found | {"response": estimator.predict(rows)}
