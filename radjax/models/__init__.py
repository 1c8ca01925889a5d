"""Flax Linen layers. The `architectures` package builds the registered networks from them."""
