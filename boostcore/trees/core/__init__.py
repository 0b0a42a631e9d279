"""What every kind of tree shares: nodes, the best-first queue, constraints and categories."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
