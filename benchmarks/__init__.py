"""Benchmarks of radjax against other libraries. `python -m benchmarks --help` lists them."""
