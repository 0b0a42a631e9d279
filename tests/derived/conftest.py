import contextlib

import pytest

from tests.derived.orders import deriving


@pytest.fixture
def every_method():
    with deriving():
        yield


@pytest.fixture(params=["searched", "every method"])
def either_way(request):
    """Runs a test once on the features that the search finds, and once on one of every method."""
    with deriving() if request.param == "every method" else contextlib.nullcontext():
        yield
