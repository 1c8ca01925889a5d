"""Writes results as text, SigMF annotations and plots."""
