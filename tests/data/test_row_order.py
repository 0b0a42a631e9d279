import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import boostcore as bc

rng, N = np.random.default_rng(0), 60
X = pd.DataFrame({"a": rng.normal(size=N)})
Y, ONES = (X["a"] > 0) * 1, pd.Series(1.0, range(N))
ORDER = rng.permutation(N)
NAMES = [name for name in bc.__all__ if name.endswith(("Regressor", "Classifier"))]


def make(name):
    return getattr(bc, name)(*[[getattr(bc, name.replace("Blending", "DecisionTree"))()]] * ("Blending" in name))


def boosted():
    return bc.GradientBoostingRegressor(n_estimators=2, learning_rate=1)


def refused():
    return pytest.raises(ValueError, match="same labels in another order")


@pytest.mark.filterwarnings("ignore:Gradient descent")
@pytest.mark.parametrize("name", NAMES)
def test_every_estimator_refuses_a_reordered_target_or_weights(name):
    fitted = make(name).fit(X, Y, ONES)
    for method in {"fit", "partial_fit", "score"} & set(dir(fitted)):
        with refused():
            getattr(fitted, method)(X, Y.iloc[ORDER])
        with refused():
            getattr(fitted, method)(X.to_numpy(), Y, sample_weight=ONES.iloc[ORDER])


@pytest.mark.parametrize(
    "call",
    [
        lambda other: bc.Dataset(X, other),
        lambda other: bc.Dataset(X, Y, query_id=other),
        lambda other: bc.Dataset({"a": X["a"], "b": other}, Y.to_numpy()),
        lambda other: bc.Dataset(X, Y).with_target(other),
        lambda other: bc.Dataset(X, Y).subset(ORDER[::-1]).with_target(other),
        lambda other: bc.Dataset.from_batches(lambda: [(X, Y, other)]),
        lambda other: bc.train(bc.Dataset(X, Y), loss="log_loss", groups=other),
        lambda other: bc.train(bc.Dataset(X, Y), loss="log_loss", validation=(X, other)),
        lambda other: bc.cross_validate(bc.Dataset(X, Y), loss="log_loss", groups=other),
        lambda other: bc.refit(boosted().fit(X, Y).model_, X, other),
        lambda other: boosted().fit(X, Y, offset=other),
        lambda other: boosted().fit(X, Y, groups=other),
        lambda other: boosted().fit(X, Y, X_val=X, y_val=other),
        lambda other: boosted().fit(X, Y).predict(X, offset=other),
        lambda other: boosted().fit(X, Y).model_.predict(X, offset=other),
        lambda other: boosted().fit(X, Y).staged_predict(X, offset=other),
        lambda other: boosted().fit(X, Y).conformalize(X, other),
        lambda other: boosted().fit(X, Y).model_.conformalize(X, other),
        lambda other: bc.GradientBoostingRanker().fit(X, Y, query_id=ONES).score(X, Y, query_id=other),
        lambda other: bc.AdaBoostClassifier().fit(X, Y).margins(X, other),
        lambda other: bc.ComponentwiseRegressor().fit(X, Y, groups=other),
        lambda other: make("BlendingRegressor").fit(X, Y, groups=other),
    ],
)
def test_every_other_way_in_refuses_a_reordered_series(call):
    with refused():
        call(Y.iloc[ORDER])


INDEXES = {
    "text": pd.Index([f"row {number}" for number in range(N)]),
    "dates": pd.date_range("2020", periods=N),
    "repeated": pd.Index(np.arange(N) // 2),
    "levels": pd.MultiIndex.from_product([range(N // 2), ["a", "b"]]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_labels_of_any_kind_are_compared(index):
    table, y = X.set_axis(index), Y.set_axis(index)
    assert boosted().fit(table.iloc[ORDER], y.iloc[ORDER]).score(table, y) > 0.9
    with refused():
        boosted().fit(table, y.iloc[ORDER])


@pytest.mark.parametrize(
    "index", [*INDEXES.values(), range(1, N + 1), ORDER * 2, pd.Index(range(N), dtype="Int64")], ids=lambda _: ""
)
def test_indexes_that_do_not_contradict_each_other_pair_rows_by_position(index):
    assert_array_equal(boosted().fit(X, Y.set_axis(index)).predict(X), boosted().fit(X, Y.to_numpy()).predict(X))
