"""The weighted trees of decision trees, forests and AdaBoost."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
