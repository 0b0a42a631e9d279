"""Derived features as a model keeps them: what each one is, and how it is worked out from a row's own cells."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
