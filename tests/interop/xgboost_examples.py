"""Small XGBoost models of every kind, and the archives in `xgboost_releases/` of what each release saved and predicted.

To add a release, install it with pandas, polars, pyarrow and scikit-learn, and run this file. It needs no boostcore.
"""

import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent / "xgboost_releases"
N_ROWS, N_PREDICTED = 240, 24

# Unlike a Generator's, this stream is the same in every release of NumPy.
_rng = np.random.RandomState(0)
NUMBERS = np.where(_rng.rand(N_ROWS, 3) < 0.1, np.nan, _rng.randn(N_ROWS, 3).round(1))
SIGNAL = np.nan_to_num(NUMBERS, nan=1.5) @ [1, -0.5, 0.25] + _rng.randn(N_ROWS) / 2
CODES = np.arange(N_ROWS) % 6 - 1
TARGETS = {
    "share": 1 / (1 + np.exp(-SIGNAL)),
    "two": (SIGNAL > 0) * 1,
    "three": np.digitize(SIGNAL, [-0.5, 0.5]),
    "pair": np.column_stack([SIGNAL, 9 - SIGNAL**2]),
}

DROPOUT = {"rate_drop": 0.5, "one_drop": 1}
VECTORS = {"multi_strategy": "multi_output_tree"}
QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": [0.49, 0.5, 0.51], "learning_rate": 1}
REGRESSIONS = "squarederror squaredlogerror pseudohubererror absoluteerror logistic gamma tweedie"
# The target and the parameters of each model of NUMBERS.
SETTINGS = {
    **{f"reg:{name}": ("share", {"objective": f"reg:{name}"}) for name in REGRESSIONS.split()},
    **{name: ("share", {"objective": name}) for name in ("count:poisson", "survival:cox", "survival:aft")},
    **{f"binary:{name}": ("two", {"objective": f"binary:{name}"}) for name in ("logistic", "logitraw", "hinge")},
    **{f"rank:{name}": ("two", {"objective": f"rank:{name}"}) for name in ("pairwise", "ndcg", "map")},
    **{name: ("three", {"objective": name, "num_class": 3}) for name in ("multi:softprob", "multi:softmax")},
    "quantile": ("share", QUANTILES | {"quantile_alpha": 0.8}),
    "quantiles": ("share", QUANTILES),
    "quantiles in vectors": ("share", QUANTILES | VECTORS),
    "expectile": ("share", {"objective": "reg:expectileerror", "expectile_alpha": 0.8}),
    "dart": ("share", {"booster": "dart"} | DROPOUT),
    "dart of classes": ("three", {"booster": "dart", "objective": "multi:softprob", "num_class": 3} | DROPOUT),
    "dropout": ("share", DROPOUT),
    "dropout in vectors": ("pair", DROPOUT | VECTORS),
    "forest": ("three", {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.5}),
    "targets": ("pair", {}),
    "targets in vectors": ("pair", VECTORS),
    "medians in vectors": ("pair", {"objective": "reg:absoluteerror"} | VECTORS),
    "classes in vectors": ("three", {"objective": "multi:softprob", "num_class": 3} | VECTORS),
    "pruned": ("share", {"tree_method": "exact", "gamma": 0.3, "max_depth": 4}),
    "approx": ("share", {"tree_method": "approx"}),
    "no splits": ("share", {"min_child_weight": 1000, "base_score": 3}),
    "no splits in vectors": ("pair", {"min_child_weight": 1000, "base_score": 3} | VECTORS),
}


def _ends(dtype):
    low, high = np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1)
    return pd.Index([high, 7, low, high - 1, 1], dtype=dtype)


LABELS = {
    "ascii": pd.Index(["Rye", "", "a b", "Ely", "7"]),
    "accents": pd.Index(["Köln", "東京", "x", "Rye", "Ayr🙂"]),
    **{f"{sign}int{bits}": _ends(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
# The labels and the parameters of each model of a frame.
FRAMES = {
    **{name: (name, {}) for name in LABELS},
    "one-hot": ("ascii", {"max_cat_to_onehot": 10}),
    "categories in vectors": ("ascii", VECTORS),
    "polars": ("accents", {}),
}


def table(name):
    if name in SETTINGS:
        return NUMBERS
    return pd.DataFrame({"size": NUMBERS[:, 0], "town": pd.Categorical.from_codes(CODES, LABELS[FRAMES[name][0]])})


def train(name):
    """Return the booster, and its matrix of the training rows."""
    import xgboost

    X = table(name)
    if name in SETTINGS:
        y, params = TARGETS[SETTINGS[name][0]], SETTINGS[name][1]
    else:
        y, params = SIGNAL + np.array([3, -4, 5, -2, 0, 8])[CODES], FRAMES[name][1]
        y = np.column_stack([y, -y]) if "multi_strategy" in params else y
    if name == "polars":
        import polars

        towns = polars.Series([None if pd.isna(each) else each for each in X["town"]])
        X = polars.DataFrame({"size": NUMBERS[:, 0], "town": towns.cast(polars.Enum(list(LABELS["accents"])))})
    bounds = {"label_lower_bound": y, "label_upper_bound": 2 * y} if name == "survival:aft" else {}
    matrix = xgboost.DMatrix(X, y, enable_categorical=True, nthread=1, **bounds)
    return xgboost.train({"max_depth": 2, "tree_method": "hist", "nthread": 1} | params, matrix, 4), matrix


def predictions(booster, matrix):
    return {
        "response": booster.predict(matrix)[:N_PREDICTED].tolist(),
        "raw": booster.predict(matrix, output_margin=True)[:N_PREDICTED].tolist(),
    }


def write_archive():
    """Leave out what this release cannot train, or cannot read back."""
    import xgboost

    files = {}
    for name in SETTINGS | FRAMES:
        try:
            booster, matrix = train(name)
            saved = {f"{name}.{form}": bytes(booster.save_raw(form)) for form in ("json", "ubj")}
            for content in saved.values():
                xgboost.Booster(model_file=bytearray(content))
        except (ValueError, TypeError, NotImplementedError) as error:
            print(f"{name}: {str(error).splitlines()[0][:150]}")
        else:
            files |= saved | {f"{name}.predictions": json.dumps(predictions(booster, matrix)).encode()}
    with tarfile.open(FOLDER / f"{xgboost.__version__}.tar.xz", "w:xz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def read_archive(path):
    with tarfile.open(path) as archive:
        return {entry.name: archive.extractfile(entry).read() for entry in archive}


if __name__ == "__main__":
    write_archive()
