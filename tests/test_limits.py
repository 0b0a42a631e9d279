from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import boostcore
from boostcore import limits
from tests.oversized import OVERSIZED, X, Y


@pytest.mark.parametrize("name", OVERSIZED)
def test_input_past_a_limit_is_refused_with_that_limit(name, tmp_path):
    attempt, message = OVERSIZED[name]
    with pytest.raises(ValueError, match=message):
        attempt(tmp_path / "file")
    (tmp_path / "file").unlink(missing_ok=True)


def test_sizes_at_the_limits_pass():
    limits.check_shape(2**36, 2**26)
    limits.check_dense_cells(2**30, 2**10)
    limits.check_classes(2**16, 2**16)
    limits.check_classes(1000, 2**36)
    with pytest.raises(ValueError, match="1,001 classes"):
        limits.check_classes(1001, 2**36)


@pytest.mark.parametrize("family", ["GradientBoosting", "DecisionTree", "RandomForest", "AdaBoost"])
@pytest.mark.parametrize("parameter", ["max_depth", "max_leaf_nodes"])
def test_the_largest_tree_that_may_be_asked_for_is_one_without_a_limit(family, parameter):
    def predictions(most):
        params = {"max_depth": None, "max_leaf_nodes": None, parameter: most}
        params |= {} if family == "DecisionTree" else {"n_estimators": 2}
        return getattr(boostcore, f"{family}Regressor")(**params).fit(X[:, :1], np.sqrt(X[:, 0])).predict(X[:, :1])

    assert_array_equal(predictions(2**31 - 1), predictions(None))


def test_the_most_rounds_set_no_memory_aside():
    data, stop = boostcore.Dataset(X, Y), lambda progress: progress.round == 3
    assert boostcore.train(data, loss="log_loss", n_estimators=2**31 - 1, callbacks=[stop]).n_rounds == 3


def test_the_manual_lists_every_limit():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text()
    assert [name for name, value in vars(limits).items() if name.isupper() and f" {value:,}" not in page] == []
