import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit, softmax

from boostcore.losses.catalogue import make_loss
from boostcore.losses.links import apply_link
from boostcore.reference import losses as reference

CASES = [("squared_error", None), ("log_loss", 2), ("log_loss", 4)]


def random_rows(loss, n_classes, n_rows, seed):
    rng = np.random.default_rng(seed)
    targets = rng.permutation(n_rows) % n_classes * 1.0 if n_classes else rng.normal(size=n_rows)
    weights = rng.uniform(0.1, 2, n_rows)
    return targets, rng.normal(scale=3, size=(loss.n_outputs, n_rows)), weights / weights.mean()


@pytest.mark.parametrize(("name", "n_classes"), CASES)
@given(seed=st.integers(0, 10**6), n_rows=st.integers(4, 1100))
def test_values_derivatives_and_constants_equal_their_twins(name, n_classes, seed, n_rows):
    loss = make_loss(name, n_classes)
    targets, scores, weights = random_rows(loss, n_classes, n_rows, seed)
    gradients, hessians = np.empty((2, *scores.shape))
    loss.derivatives(targets, scores, weights, gradients, hessians, 2)

    rows = list(zip(targets.tolist(), scores.T.tolist(), strict=True))
    expected = np.array([reference.derivatives(name, *row) for row in rows]).T * weights
    np.testing.assert_allclose([gradients, hessians], expected, rtol=1e-12, atol=1e-14)
    mean = np.average([reference.value(name, *row) for row in rows], weights=weights)
    assert loss.mean(targets, scores, weights, 2) == pytest.approx(mean, rel=1e-12)
    constant = reference.best_constant(name, targets.tolist(), weights.tolist())
    np.testing.assert_allclose(loss.best_constant(targets, weights), constant, atol=1e-12)


@pytest.mark.parametrize(("name", "n_classes"), CASES)
def test_gradients_agree_with_finite_differences(name, n_classes):
    loss = make_loss(name, n_classes)
    targets, scores, weights = random_rows(loss, n_classes, 8, seed=0)
    gradients, hessians = np.empty((2, *scores.shape))
    loss.derivatives(targets, scores, weights, gradients, hessians)
    for place in np.ndindex(scores.shape):
        step = np.zeros_like(scores)
        step[place] = 1e-6
        rise = loss.mean(targets, scores + step, weights) - loss.mean(targets, scores - step, weights)
        assert gradients[place] == pytest.approx(rise / 2e-6 * 8, abs=1e-6)


def test_our_exp_and_log_are_as_accurate_as_scipys():
    scores = np.linspace(-700, 700, 20_001)[None]
    probabilities = scores.copy()
    apply_link("logistic", probabilities)
    np.testing.assert_allclose(probabilities, expit(scores), rtol=1e-15)
    for score in np.linspace(-40, 40, 161):
        assert make_loss("log_loss", 2).mean(np.ones(1), np.array([[score]])) == pytest.approx(
            -log_expit(score), rel=2e-15
        )


def test_probabilities_are_finite_and_sum_to_one_however_large_the_scores():
    scores = np.array([[1e300, -1e300, 0, 3], [1e300, 0, 800, 1], [-1e300, 0, -800, 2]])
    expected = softmax(scores, axis=0)
    apply_link("softmax", scores)
    np.testing.assert_allclose(scores, expected, rtol=1e-15, atol=1e-300)
