"""Gradient descent, and the base learners of component-wise boosting."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
