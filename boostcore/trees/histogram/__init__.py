"""The binned matrix, the split sample, and histograms of gradients with the gain of their splits."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
