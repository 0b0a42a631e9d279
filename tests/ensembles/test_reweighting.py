import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boostcore.ensembles.reweighting import reweight
from boostcore.reference.adaboost import reweight_logs


@given(seed=st.integers(0, 10**6), n_rows=st.integers(1, 100), step=st.floats(-2000, 2000))
def test_reweighting_equals_its_twin(seed, n_rows, step):
    rng = np.random.default_rng(seed)
    log_weights, losses, weights = rng.normal(size=n_rows), rng.random(n_rows), np.empty(n_rows)
    twin_logs = log_weights.tolist()
    expected, taken_off = reweight_logs(twin_logs, losses.tolist(), step)
    assert reweight(log_weights, losses, step, weights) == taken_off
    assert log_weights.tolist() == twin_logs
    np.testing.assert_allclose(weights, expected, rtol=1e-15)
