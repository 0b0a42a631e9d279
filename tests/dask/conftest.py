import distributed
import pytest

from tests.dask.clusters import start_cluster


@pytest.fixture(scope="module")
def client():
    with start_cluster(3, processes=False) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client
