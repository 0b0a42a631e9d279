"""The tree learner: gradients in, tree out."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
