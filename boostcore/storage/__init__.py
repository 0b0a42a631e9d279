"""The zip container of saved files, and atomic writes."""
