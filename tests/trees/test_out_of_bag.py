import numpy as np
import pytest

import boostcore as bc


@pytest.mark.parametrize("rows_per_shop", [2, 4])
def test_the_out_of_bag_score_on_many_categories_is_that_of_new_rows(rows_per_shop):
    rng = np.random.default_rng(0)
    effects = rng.normal(0, 1.5, 2000)

    def sales(n_rows):
        shop = rng.integers(0, len(effects), n_rows)
        return {"shop": shop.astype(str)}, effects[shop] + rng.normal(size=n_rows)

    forest = bc.RandomForestRegressor(n_estimators=40, max_depth=3, oob_score=True).fit(*sales(2000 * rows_per_shop))
    assert forest.oob_score_ == pytest.approx(forest.score(*sales(20_000)), abs=0.04)
