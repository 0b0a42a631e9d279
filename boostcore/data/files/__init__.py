"""Reads tables from CSV, Parquet, Feather and Excel files."""
