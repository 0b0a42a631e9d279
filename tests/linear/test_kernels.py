"""Each hot loop of the linear models against its reference twin."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import boostcore
from boostcore.data.design import products
from boostcore.data.design.expansion import Blocks
from boostcore.data.design.matrix import Design
from boostcore.linear.objective import Objective
from boostcore.linear.problem import Targets
from boostcore.linear.stochastic import StochasticPass, row_order
from boostcore.losses.registry import make_loss
from boostcore.numerics.random import Purpose
from boostcore.reference import linear as reference
from boostcore.reference import randomness
from boostcore.reference.losses import Options, max_step

OPTIONS = Options(quantile=(0.2, 0.7), huber_delta=0.8, tweedie_power=1.3)
SMOOTH = [(name, None) for name in ("squared_error", "huber", "poisson", "gamma", "tweedie")]
SMOOTH += [("log_loss", 2), ("log_loss", 3), ("exponential", 2)]
LOSSES = [*SMOOTH, ("absolute_error", None), ("quantile", None), ("hinge", 2), ("hinge", 3)]

layouts = pytest.mark.parametrize("layout", ["float64", "float32", "fortran", "csr", "csr32"])
seeds, heights, widths = st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 20)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-10)


def random_matrix(rng, layout, n_rows, width):
    X = rng.normal(size=(n_rows, width)).astype(np.float32 if layout.endswith("32") else np.float64)
    if layout.startswith("csr"):
        return sparse.csr_matrix(X * (rng.random(X.shape) < 0.4))
    return np.asfortranarray(X) if layout == "fortran" else X


def random_design(rng, layout, n_rows, width):
    """A design with some columns centred, and its rows as the twins take them."""
    X = random_matrix(rng, layout, n_rows, width)
    centres = np.append(rng.normal(size=width) * (rng.random(width) < 0.3), 0)
    scales, stored = rng.uniform(0.3, 1, width + 1), np.ones((n_rows, width + 1), bool)
    if sparse.issparse(X):
        indices = X.indices.astype(np.int32 if layout == "csr32" else np.int64)
        blocks, X = Blocks(np.empty((n_rows, 0)), width + 1, X.indptr.astype(np.int64), indices, X.data), X.toarray()
        stored[:, :-1] = (X != 0) | (centres[:-1] != 0)
    else:
        blocks = Blocks(X, width + 1, np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0))
    cells = ((np.column_stack([X, np.ones(n_rows)]) - centres) * scales).tolist()
    rows = [{j: cell for j, cell in enumerate(row) if stored[i, j]} for i, row in enumerate(cells)]
    return Design(blocks, centres, scales), rows


def random_targets(rng, n_classes, n_rows):
    return rng.permutation(n_rows) % n_classes * 1.0 if n_classes else rng.uniform(0.2, 3, n_rows)


def random_problem(rng, layout, n_rows, width, name, n_classes):
    """Weights, offsets and each of the penalties are there half of the time."""
    (design, rows), loss = random_design(rng, layout, n_rows, width), make_loss(name, n_classes, OPTIONS)
    y = random_targets(rng, n_classes, n_rows)
    weights = rng.uniform(0.1, 2, n_rows) if rng.integers(2) else np.ones(n_rows)
    offsets = rng.normal(scale=0.3, size=(loss.n_outputs, n_rows)) if rng.integers(2) else None
    l1, l2 = rng.uniform(0, 0.5, (2, width + 1)) * rng.integers(2, size=(2, 1))
    lists = [array.tolist() for array in (y, weights, l1, l2)]
    return SimpleNamespace(
        design=design,
        loss=loss,
        objective=Objective(design, loss, Targets(y, weights, offsets), l1, l2, 2),
        twin=reference.Problem(rows, *lists, name, OPTIONS, None if offsets is None else offsets.tolist()),
        start=rng.normal(scale=0.1, size=(loss.n_outputs, width + 1)),
    )


def check_products(rng, layout, n_rows, width):
    design, rows = random_design(rng, layout, n_rows, width)
    coefficients, vectors = rng.normal(size=(2, width + 1)), rng.normal(size=(2, n_rows))
    columns, weights = rng.permutation(width + 1)[:3], rng.integers(3, size=n_rows) * rng.random(n_rows)
    assert_close(products.product(design, coefficients, 2), reference.product(rows, coefficients.tolist()))
    assert_close(
        products.transposed_product(design, vectors, 2), reference.transposed_product(rows, vectors.tolist(), width + 1)
    )
    assert_close(
        products.weighted_gram(design, columns, weights, 2),
        reference.weighted_gram(rows, columns.tolist(), weights.tolist(), width + 1),
    )
    assert_close(
        products.column_moments(design, weights, 2), reference.column_moments(rows, weights.tolist(), width + 1)
    )


@layouts
@given(seed=seeds, n_rows=heights, width=widths)
def test_products_and_moments_equal_their_twins(layout, seed, n_rows, width):
    check_products(np.random.default_rng(seed), layout, n_rows, width)


@pytest.mark.parametrize("layout", ["float64", "csr"])
def test_sums_taken_in_several_parts_equal_their_twins(layout):
    check_products(np.random.default_rng(0), layout, 25_001, 4)


@given(key=st.integers(0, 2**64 - 1), n_rows=st.integers(1, 300), replace=st.booleans())
def test_row_order_equals_its_twin(key, n_rows, replace):
    order = row_order(key, n_rows, replace).tolist()
    assert order == reference.row_order(key, n_rows, replace)
    assert replace or sorted(order) == list(range(n_rows))


@pytest.mark.parametrize("purpose", ["ROW_ORDER", "CROSS_VALIDATION"])
def test_purposes_equal_their_twins(purpose):
    assert getattr(Purpose, purpose) == getattr(randomness, purpose)


@layouts
@given(seed=seeds, n_rows=heights, width=widths, case=st.sampled_from(LOSSES))
def test_a_batch_step_equals_its_twin(layout, seed, n_rows, width, case):
    posed = random_problem(np.random.default_rng(seed), layout, n_rows, width, *case)
    start, places = posed.design.spread(posed.start), posed.design.places
    mean, gradient = posed.objective.loss_and_gradient(start)
    found = mean, gradient[:, places], posed.objective.step(start, gradient, 0.3)[:, places]
    for actual, expected in zip(found, reference.batch_step(posed.twin, posed.start.tolist(), 0.3), strict=True):
        assert_close(actual, expected)


@layouts
@pytest.mark.parametrize("guarded", [False, True])
@given(
    seed=seeds,
    n_rows=heights,
    width=widths,
    case=st.sampled_from(LOSSES),
    batch_size=st.sampled_from([1, 2, 7, 100]),
    averaging=st.booleans(),
)
def test_a_stochastic_pass_equals_its_twin(layout, guarded, seed, n_rows, width, case, batch_size, averaging):
    rng = np.random.default_rng(seed)
    posed, order = random_problem(rng, layout, n_rows, width, *case), row_order(seed, n_rows, bool(rng.integers(2)))
    sizes = rng.uniform(0, 0.5 if guarded else 0.02, -(-n_rows // batch_size))
    guard = {"curvature": 0.7 * guarded, "max_step": posed.loss.max_step, "shared_norm": 1.5}
    coefficients = posed.design.spread(posed.start)
    mean = StochasticPass(posed.objective, guard, batch_size, averaging).descend(coefficients, order, sizes)

    twin_guard = reference.Guard(0.7, max_step(case[0]), 1.5) if guarded else None
    last, twin_mean = reference.sgd_pass(
        posed.twin, posed.start.tolist(), order.tolist(), sizes.tolist(), batch_size, averaging, twin_guard
    )
    assert_close(coefficients[:, posed.design.places], last)
    if averaging:
        assert_close(mean[:, posed.design.places], twin_mean)
    else:
        assert mean is None


@pytest.mark.parametrize("batch_size", [1, 7, 2500])
@pytest.mark.parametrize("n_threads", [1, 2, 5])
def test_a_relay_over_rows_of_very_uneven_lengths_equals_the_twin(n_threads, batch_size):
    """The long rows come together, so their leg cannot hold them all."""
    rng, n_rows, width = np.random.default_rng(0), 9000, 100
    X = rng.normal(size=(n_rows, width)) * (rng.random((n_rows, width)) < 0.01)
    X[4000:4300] = rng.normal(size=(300, width))
    y, weights, csr = rng.normal(size=n_rows), rng.uniform(0.5, 2, n_rows), sparse.csr_matrix(X)
    blocks = Blocks(np.empty((n_rows, 0)), width + 1, csr.indptr.astype(np.int64), csr.indices, csr.data)
    design, no_penalty = blocks.design(np.zeros(width + 1)), np.zeros(width + 1)
    loss = make_loss("squared_error", None, OPTIONS)
    objective = Objective(design, loss, Targets(y, weights, None), no_penalty, no_penalty, n_threads)
    coefficients, starts = design.spread(np.zeros((1, width + 1))), range(0, n_rows, batch_size)
    no_guard = {"curvature": 0, "max_step": 0, "shared_norm": 0}
    StochasticPass(objective, no_guard, batch_size, False).descend(
        coefficients, np.arange(n_rows), np.full(len(starts), 0.002)
    )

    expected, with_ones = np.zeros(width + 1), np.column_stack([X, np.ones(n_rows)])
    for batch in (slice(start, start + batch_size) for start in starts):
        errors = weights[batch] * (with_ones[batch] @ expected - y[batch])
        expected -= 0.002 * errors @ with_ones[batch] / len(errors)
    assert_close(coefficients[0, design.places], expected)


@layouts
def test_a_batch_too_large_to_keep_is_read_again(layout):
    rng, n_rows, batch_size, sizes = np.random.default_rng(0), 90, 70, [0.002, 0.001]
    posed, order = random_problem(rng, layout, n_rows, 1500, "squared_error", None), row_order(0, n_rows, False)
    coefficients = posed.design.spread(posed.start)
    no_guard = {"curvature": 0, "max_step": 0, "shared_norm": 0}
    StochasticPass(posed.objective, no_guard, batch_size, False).descend(coefficients, order, np.array(sizes))

    last, _ = reference.sgd_pass(posed.twin, posed.start.tolist(), order.tolist(), sizes, batch_size, False, None)
    assert_close(coefficients[:, posed.design.places], last)


@layouts
@given(
    seed=seeds,
    n_rows=st.integers(30, 60),
    width=st.integers(1, 15),
    case=st.sampled_from(SMOOTH),
    n_steps=st.integers(1, 15),
)
def test_componentwise_steps_equal_their_twins(layout, seed, n_rows, width, case, n_steps):
    rng, (name, n_classes) = np.random.default_rng(seed), case
    X, y = random_matrix(rng, layout, n_rows, width), random_targets(rng, n_classes, n_rows)
    weights = rng.uniform(0.1, 2, n_rows)
    if n_classes:
        booster = boostcore.ComponentwiseClassifier()
    else:
        settings = {"huber": {"huber_delta": OPTIONS.huber_delta}, "tweedie": {"tweedie_power": OPTIONS.tweedie_power}}
        booster = boostcore.ComponentwiseRegressor(**settings.get(name, {}))
    booster.set_params(loss=name, n_estimators=n_steps).fit(X, y, weights)

    cells = (X.toarray() if sparse.issparse(X) else X).tolist()
    selected, coefficients, intercepts = reference.fit_componentwise(
        cells, y.tolist(), weights.tolist(), n_steps, 0.1, name, OPTIONS
    )
    assert booster.selected_.tolist() == selected
    assert_close(np.atleast_2d(booster.coef_), coefficients)
    assert_close(np.atleast_1d(booster.intercept_), intercepts)
