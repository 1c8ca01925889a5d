"""Runs a model on a split, stores its predictions, and computes metrics from them."""
