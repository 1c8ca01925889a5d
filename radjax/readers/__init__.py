"""Readers that load files as recordings and named arrays, with one module for each format."""
