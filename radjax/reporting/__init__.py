"""Builds tables, figures and an HTML page from the files that training runs stored."""
