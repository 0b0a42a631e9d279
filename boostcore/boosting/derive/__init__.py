"""Chooses a fit's derived features, and learns them from its rows."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
