"""What every loop stands on: widths, the thread pool, CPU dispatch, random numbers and exact sums."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
