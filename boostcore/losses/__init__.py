"""Losses and links. Scores are laid out as (outputs, rows), and a class target is the class's position."""

from boostcore.runtime.dispatch import prefer_tuned_builds

prefer_tuned_builds(__path__)
