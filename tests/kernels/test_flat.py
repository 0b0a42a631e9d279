"""An outside Cython module, compiled against the installed package with no include path or header of ours."""

import dataclasses
import faulthandler
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import boostcore
from boostcore import kernels

rng = np.random.default_rng(0)
X, WEIGHTS, ROWS = rng.normal(size=(200, 3)), rng.random(200), rng.integers(0, 200, 150)
Y = X[:, 1] + rng.normal(size=200)


def compile_and_import(source):
    # Cython finds .pxd files on sys.path, where an editable install does not put them.
    environment = os.environ | {"PYTHONPATH": str(Path(boostcore.__file__).parents[1]), "CFLAGS": "-O0 -g0"}
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", source.name]
    subprocess.run(command, cwd=source.parent, env=environment, check=True)
    spec = importlib.util.spec_from_file_location(source.stem, next(source.parent.glob("*.so")))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    manual = (Path(__file__).parents[2] / "docs/kernels.md").read_text()
    (example,) = re.findall(r"^```cython\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
    source = Path(shutil.copy(Path(__file__).with_name("outside.pyx"), tmp_path_factory.mktemp("outside")))
    source.write_text(f"{source.read_text()}\n\n{example}")
    return compile_and_import(source)


def test_the_tree_kernels_give_what_they_do_in_python(outside):
    bins, thresholds = kernels.bin_columns(X, max_bins=30)
    histogram = kernels.build_histogram(bins, Y, WEIGHTS, ROWS)
    limits = {"min_samples_leaf": 2, "min_hessian_leaf": 0.1, "l1_regularization": 0.2, "l2_regularization": 0.3}
    tree = kernels.fit_tree(bins, Y, criterion="squared_error", max_leaf_nodes=20, min_samples_leaf=2)
    tree = kernels.prune_tree(tree, 0.03)
    leaves = tree.apply(bins)
    refitted = kernels.refit_leaves(leaves, Y, WEIGHTS, n_nodes=len(tree.column), loss="quantile", quantile=0.8)

    arrays, split, stump, nodes = outside.grow(X, Y, WEIGHTS, ROWS)
    for pair in zip(arrays, [bins, bins, thresholds, histogram, tree.values[:, 0], leaves, refitted], strict=True):
        assert_array_equal(*pair)
    assert split == dataclasses.asdict(kernels.best_split(histogram, **limits))
    assert stump == dataclasses.asdict(kernels.best_stump(bins, Y > 0, WEIGHTS))
    assert 3 < len(nodes) < 39
    for field in nodes[0]:
        assert_array_equal([node[field] for node in nodes], getattr(tree, field))


def test_a_class_without_rows_gets_a_share_of_zero(outside):
    shares = outside.class_shares(np.array([1, 2], np.uint8), np.array([1.0, 0.0]), 3)
    assert shares.tolist() == [[0.5, 0.5, 0], [0, 1, 0], [1, 0, 0]]


def test_the_linear_kernels_give_what_they_do_in_python(outside):
    objective = {"loss": "huber", "huber_delta": 0.5, "l1_regularization": 0.01, "l2_regularization": 0.02}
    moved, mean_loss = kernels.batch_step(X, Y, np.zeros(4), WEIGHTS, learning_rate=0.1, **objective)
    moved = kernels.sgd_pass(X, Y, moved, ROWS, learning_rate=0.01, batch_size=4, **objective)
    coefficients, *rest = outside.descend(X, Y, WEIGHTS, ROWS)
    assert_array_equal(coefficients, moved)
    assert rest == [mean_loss, kernels.componentwise_step(X, Y, WEIGHTS)]


def test_best_split_and_reweight_never_take_the_gil(outside):
    histogram = np.zeros((1, 256, 3))
    histogram[0, 1:4] = [[-2, 1, 1], [1, 1, 1], [1, 1, 1]]
    faulthandler.dump_traceback_later(60, exit=True, file=sys.__stderr__)
    try:
        split, weights = outside.while_another_thread_holds_the_gil(histogram)
    finally:
        faulthandler.cancel_dump_traceback_later()
    assert split == {"column": 0, "bin": 1, "missing_left": False, "gain": 6}
    assert weights == pytest.approx([1, np.exp(-2)])


def test_the_manuals_example(outside):
    log_weights, weights = np.zeros(2), np.empty(2)
    outside.emphasise(log_weights, np.array([0.0, 1.0]), np.log(2), weights)
    assert weights == pytest.approx([0.25, 1])


def test_bad_values_raise_through_the_callers_nogil_block(outside):
    for function, arguments, message in [
        (outside.grow, (X, Y, WEIGHTS, ROWS + 100), "rows must hold numbers from 0 to 199"),
        (outside.descend, (X, Y, -WEIGHTS, ROWS), "weights must hold"),
        (outside.class_shares, (np.ones(2, np.uint8), np.array([0.0, 2.0]), 2), "n_outputs"),
        (outside.reweight_one, (np.nan, 1), "losses"),
        (outside.reweight_one, (1, -1), "n_rows"),
        (outside.stump_of_nothing, (), "must not be NULL"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(*arguments)
