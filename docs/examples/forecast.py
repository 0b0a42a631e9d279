"""A forecast of generated daily sales, with intervals, validated forward in time."""

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

import boostcore


def main() -> None:
    rng, day = np.random.default_rng(0), np.arange(4000)
    weekend = day % 7 >= 5
    sales = 100 + 30 * np.sin(2 * np.pi * day / 365) + 40 * weekend + rng.normal(size=len(day)) * (5 + 15 * weekend)
    X, y = np.column_stack([day % 7, day % 365, np.roll(sales, 7)])[7:], sales[7:]
    past, recent, future = slice(0, 2400), slice(2400, 3200), slice(3200, None)

    # The rounds are chosen on later days than were trained on, not on a random sample. The fit then uses them all.
    forecaster = boostcore.GradientBoostingRegressor(loss="quantile", quantile=[0.05, 0.5, 0.95], cv=TimeSeriesSplit(5))
    forecaster.fit(X[past], y[past]).conformalize(X[recent], y[recent])

    lower, upper = forecaster.predict_interval(X[future], coverage=0.9).T
    print(f"90% intervals cover {np.mean((lower <= y[future]) & (y[future] <= upper)):.1%} of later days")
    for name, days in [("weekdays", X[future, 0] < 5), ("weekends", X[future, 0] >= 5)]:
        print(f"Mean width on {name}: {np.mean((upper - lower)[days]):.1f}")


if __name__ == "__main__":
    main()
