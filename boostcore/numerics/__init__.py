"""What fixes the bits: exact sums, exp and log, random numbers and quantiles."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
