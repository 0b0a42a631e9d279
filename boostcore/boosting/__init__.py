"""Gradient boosting: its set-up, its automatic settings and its rounds."""
