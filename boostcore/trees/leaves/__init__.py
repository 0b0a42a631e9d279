"""Assigns rows to the leaves of a grown tree, and sets the leaves' values."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
