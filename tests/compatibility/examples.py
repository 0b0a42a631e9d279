"""What the saved files are made from, and what is asked of them. Add to this, but change nothing: old files need it."""

import pickle
import tempfile
from pathlib import Path

import numpy as np

import boostcore
from boostcore.interop import from_xgboost
from tests.compatibility.pickled_estimators import ESTIMATORS, estimator_results
from tests.compatibility.tables import FINITE, GRADES, NEW, SMALL, X, Y, amounts, sparse_table, table, without

HERE = Path(__file__).parent


def boosting():
    data = boostcore.Dataset(X | {"exposure": X["size"] / 9}, Y, offset="exposure")
    return boostcore.train(data, loss="poisson", metrics=["poisson"], **SMALL)


def calibrated():
    held = table(100, 130)
    model = boostcore.train(boostcore.Dataset(X, Y), loss="squared_error", **SMALL)
    return model.conformalize(held, amounts(held))


def imported():
    import pandas as pd
    import xgboost

    frame = pd.DataFrame(without(X, "day")).replace("東京", "Wem").astype({"town": "category"})
    source = xgboost.XGBClassifier(n_estimators=2, max_depth=2, enable_categorical=True, missing=-6, n_jobs=1)
    return from_xgboost(source.fit(frame, Y + 4 * (X["town"] == "Rye") > 9))


def dense():
    n = np.arange(80)
    return boostcore.Dataset(X, GRADES, sample_weight=n % 5, offset=X["size"] / 9)


def sparse():
    rows = sparse_table(0, 80)
    return boostcore.Dataset(rows, rows @ [1, 3, 0, 2], query_id=np.arange(80) // 8)


def fitted(name, X, y, **params):
    return lambda: getattr(boostcore, name)(**params).fit(X, y).model_


# A file's suffix says how it is written and read.
MAKERS = {
    "boosting.model": boosting,
    "shared-trees.model": fitted("GradientBoostingClassifier", X, GRADES, growth="symmetric", **SMALL),
    "quantiles.model": fitted("GradientBoostingRegressor", X, Y, loss="quantile", quantile=[0.2, 0.8], **SMALL),
    "calibrated.model": calibrated,
    "forest.model": fitted("RandomForestClassifier", X, GRADES, n_estimators=3, max_depth=2),
    "tree.model": fitted("DecisionTreeRegressor", X, Y, max_depth=3),
    "adaboost-classifier.model": fitted("AdaBoostClassifier", X, GRADES, n_estimators=4),
    "adaboost-regressor.model": fitted("AdaBoostRegressor", X, Y, n_estimators=3, max_depth=2),
    "linear.model": fitted("GradientDescentClassifier", FINITE, Y > 8, max_iter=5, tol=None),
    "spline.model": fitted("ComponentwiseRegressor", FINITE, Y, base_learner="spline", n_knots=3, n_estimators=6),
    "imported.model": imported,
    "dense.dataset": dense,
    "sparse.dataset": sparse,
    "model.pickle": fitted("GradientBoostingClassifier", X, Y > 8, **SMALL),
    "dataset.pickle": dense,
    "cross-validation.pickle": lambda: boostcore.cross_validate(boostcore.Dataset(X, Y), loss="huber", cv=2, **SMALL),
    **ESTIMATORS,
}
READERS = {
    ".model": boostcore.load,
    ".dataset": boostcore.Dataset.load,
    ".pickle": lambda path: pickle.loads(path.read_bytes()),
    ".estimator": lambda path: pickle.loads(path.read_bytes()),
}


def saved_bytes(thing, suffix):
    if suffix in (".pickle", ".estimator"):
        return pickle.dumps(thing, protocol=4)
    with tempfile.TemporaryDirectory() as folder:
        thing.save(Path(folder, "file"))
        return Path(folder, "file").read_bytes()


def results(name, thing):
    if name in ESTIMATORS:
        return estimator_results(name, thing)
    if name == "cross-validation.pickle":
        found = {"scores": thing.scores["huber"], "best_round": thing.best_round, "predictions": thing.predictions}
        return found | {"response": thing.models[1].predict(NEW)}
    return dataset_results(name, thing) if isinstance(thing, boostcore.Dataset) else model_results(name, thing)


def model_results(name, model):
    rows = NEW | {"exposure": NEW["size"] / 5}
    found = {
        "feature_names": list(model.feature_names),
        "categories": {feature: list(values) for feature, values in model.categories.items()},
        "n_rounds": model.n_rounds,
        "params": model.params,
        "history": model.history,
        "response": model.predict(rows),
        "first_round": model.predict(rows, output="raw", n_rounds=1),
    }
    if model.classes is not None:
        found["labels"] = model.predict(rows, output="label").tolist()
    if name != "adaboost-regressor.model":
        found["shap_values"] = model.shap_values(rows)[:2]
    if name == "calibrated.model":
        found["intervals"] = model.predict_interval(rows, 0.8)
    return found


def dataset_results(name, data):
    """A Dataset shows its contents only through a fit. One plain round leaves a later version nothing to choose."""
    plain = SMALL | {"n_estimators": 1, "l2_regularization": 0, "max_features": 1.0, "split_subsample": 1.0}
    if name == "sparse.dataset":
        scores = boostcore.train(data, loss="squared_error", **plain).predict(sparse_table(80, 92))
        ranks = boostcore.train(data, loss="lambdarank", **plain).predict(sparse_table(80, 92))
        return {"n_rows": len(data), "scores": scores, "ranking_scores": ranks}
    model = boostcore.train(data, loss="log_loss", **plain)
    return {"n_rows": len(data), "classes": model.classes.tolist(), "scores": model.predict(NEW, offset=0)}
