"""From any container to typed columns, and from those to encoded features."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
