"""Combines a front end, a model and a task into a classifier, and stores it in a directory."""
