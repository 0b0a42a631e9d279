"""Finds the splits of growth="symmetric", one rule for each level."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
