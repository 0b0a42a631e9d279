"""Models from other libraries, and ours in their formats."""
