"""A pickle names only what is public, so that any module may move."""

import inspect
import io
import pickle
import pickletools
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import boostcore
from tests.compatibility.examples import HERE, MAKERS, results
from tests.compatibility.tables import FINITE, Y

PICKLES = [name for name in MAKERS if name.endswith((".pickle", ".estimator"))]


class OwnDescent(boostcore.GradientDescentRegressor):
    pass


def opened(name):
    return pickle.loads((HERE / "0.1.0" / name).read_bytes())


def named_globals(content):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(content)).load()
    return named


@pytest.mark.parametrize("name", PICKLES)
@pytest.mark.parametrize("origin", ["new", "0.1.0"])
def test_a_pickle_names_nothing_internal_and_is_whole(name, origin):
    thing = MAKERS[name]() if origin == "new" else opened(name)
    content = pickle.dumps(thing)
    texts = [argument for _, argument, _ in pickletools.genops(content) if isinstance(argument, str)]
    assert [text for text in texts if text.startswith("boostcore.")] == []
    for module, qualified in named_globals(content):
        if module == "boostcore":
            assert qualified.removesuffix("._blank") in boostcore.__all__
        else:
            assert module.partition(".")[0] in {"numpy", "sklearn", *sys.stdlib_module_names}
    np.testing.assert_equal(results(name, pickle.loads(content)), results(name, thing))


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("kind", [boostcore.GradientDescentRegressor, OwnDescent])
def test_a_stream_keeps_its_class_and_its_state_under_any_protocol(kind, protocol):
    stream = kind(loss="huber").partial_fit(FINITE, Y)
    back = pickle.loads(pickle.dumps(stream, protocol))
    assert type(back) is kind
    assert_array_equal(back.partial_fit(FINITE, 2 * Y).coef_, stream.partial_fit(FINITE, 2 * Y).coef_)


@pytest.mark.parametrize("family", ["adaboost", "componentwise"])
def test_an_old_estimator_has_the_defaults_of_newer_parameters(family):
    old = opened(f"{family}-regressor.estimator")
    assert (clone(old).max_time, clone(old).verbose) == (None, False)
    same = type(old)(n_estimators=old.n_estimators, learning_rate=old.learning_rate)
    assert repr(old) == repr(same)
    expected = same.fit(FINITE, Y).predict(FINITE)
    assert_array_equal(old.fit(FINITE, Y).predict(FINITE), expected)


@pytest.mark.parametrize("name", boostcore.__all__)
def test_the_source_of_a_public_name_can_be_found(name):
    source = inspect.getsource(getattr(boostcore, name))
    assert f"class {name}" in source or f"def {name}(" in source
