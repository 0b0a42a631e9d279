"""The immutable `Model`, its predictors and its file. Nothing here knows how a model is trained."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
