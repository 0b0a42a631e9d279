"""Each public kernel beside its twin on the same input. Unlike the bare loops, these include checks and set-up."""

import numpy as np
import pytest

from bench.workloads import synthetic
from boostcore import kernels, reference

N_ROWS, N_COLUMNS = 5000, 10


@pytest.fixture(scope="module")
def calls():
    X, y = synthetic(N_ROWS, N_COLUMNS)
    rng = np.random.default_rng(0)
    labels, residuals, weights = y > 0, rng.normal(size=N_ROWS), rng.uniform(0.5, 1.5, N_ROWS)
    bins, one_thread = kernels.bin_columns(X)[0], {"n_jobs": 1}
    tree, descent = kernels.fit_tree(bins, labels, weights), {"learning_rate": 0.01, **one_thread}
    return {
        "bin_columns": ([X], one_thread),
        "build_histogram": ([bins, residuals, weights], one_thread),
        "best_split": ([kernels.build_histogram(bins, residuals, weights)], {}),
        "best_stump": ([bins, labels, weights], one_thread),
        "fit_tree": ([bins, labels, weights], {"max_depth": 6, **one_thread}),
        "prune_tree": ([tree, 0.001], {}),
        "refit_leaves": ([tree.apply(bins), residuals, weights], {"n_nodes": len(tree.column), **one_thread}),
        "reweight": ([residuals, labels, 0.5], {}),
        "batch_step": ([X, residuals, np.zeros(N_COLUMNS + 1)], descent),
        "sgd_pass": ([X, residuals, np.zeros(N_COLUMNS + 1), rng.permutation(N_ROWS)], descent),
        "componentwise_step": ([X, residuals, weights], one_thread),
    }


@pytest.mark.parametrize("name", reference.__all__)
def test_kernel(measure, calls, name):
    arguments, options = calls[name]
    listed = [each.tolist() if isinstance(each, np.ndarray) else each for each in arguments]
    kernel, twin = getattr(kernels, name), getattr(reference, name)
    measure(lambda: kernel(*arguments, **options), lambda: twin(*listed, **options), name)
