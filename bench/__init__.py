"""Benchmarks. `python -m pytest bench` times the hot loops, and `python -m bench.race` races other libraries."""
