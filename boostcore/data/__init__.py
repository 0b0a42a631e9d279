"""From containers to columns to bins, and the `Dataset` that holds them."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
