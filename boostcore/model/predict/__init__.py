"""Routes rows through trees, and turns their scores into outputs."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
