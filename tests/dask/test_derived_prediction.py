import dask.dataframe
from numpy.testing import assert_array_equal

import boostcore.dask
from tests.model.given_recipes import ALL_RECIPES, fit, orders


def test_partitions_derive_their_features_as_one_table_does(client):
    X, y = orders(600)
    model = fit(X, y, ALL_RECIPES, growth="mixed", n_estimators=10)
    predicted = boostcore.dask.predict(client, model, dask.dataframe.from_pandas(X, npartitions=3))
    assert_array_equal(client.compute(predicted).result(), model.predict(X))
