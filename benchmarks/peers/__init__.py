"""Implementations of the benchmarks in other libraries. None of them imports JAX."""
