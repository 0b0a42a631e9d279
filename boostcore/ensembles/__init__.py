"""The round loop, its callbacks, and the ensembles that it builds."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
