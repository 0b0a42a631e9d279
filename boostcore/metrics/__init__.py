"""The measures that a fit reports and stops by."""
