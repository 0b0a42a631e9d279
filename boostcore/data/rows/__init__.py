"""Rows with their targets and weights, in one table or in batches."""
