"""Claim frequency with exposure and a monotone constraint, on generated motor policies."""

import numpy as np

import boostcore


def main() -> None:
    rng, n_policies = np.random.default_rng(0), 60_000
    policies = {
        "driver_age": rng.integers(18, 85, n_policies),
        "power": rng.uniform(40, 200, n_policies),
        "region": rng.choice(["city", "town", "country"], n_policies),
        "log_years": np.log(rng.uniform(0.05, 1, n_policies)),
    }
    young, in_city = policies["driver_age"] < 25, policies["region"] == "city"
    claims = rng.poisson(0.08 * np.exp(policies["power"] / 150 + 0.7 * young + 0.4 * in_city + policies["log_years"]))

    # The offset column stays out of the features, and more power may never lower the price.
    frequency = boostcore.GradientBoostingRegressor(
        loss="poisson", monotonic_cst={"power": 1}, max_leaf_nodes=6, early_stopping=True
    ).fit(policies, claims, offset="log_years")
    print(f"Claims: {claims.sum()} seen, {frequency.predict(policies).sum():.0f} expected")

    powers = np.array([50, 100, 150, 190])
    rates = frequency.predict({"driver_age": [40] * 4, "power": powers, "region": ["town"] * 4}, offset=0)
    for power, rate in zip(powers, rates, strict=True):
        print(f"{power:3} kW: {rate:.3f} claims a year (truly {0.08 * np.exp(power / 150):.3f})")


if __name__ == "__main__":
    main()
