"""The zip container of saved files, its compression, and atomic writes."""
