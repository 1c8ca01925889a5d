"""Helpers that read the run directories that tests create."""

import json

import jax
import numpy as np
import pytest

import radjax

requires_cpu = pytest.mark.skipif(
    "__import__('jax').default_backend() != 'cpu'",
    reason="a GPU sums gradients in a nondeterministic order",
)


def read_split_rows(workdir, split):
    """Returns the rows of `split` in the run's `metrics.jsonl`."""
    all_rows = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    return [row for row in all_rows if row["split"] == split]


def load_flat_weights(workdir):
    """Returns all the variables of the run's model as one vector."""
    return np.hstack([x.ravel() for x in jax.tree.leaves(radjax.load(workdir).variables)])


def read_untimed_rows(workdir):
    """Returns the training and validation rows, with `seconds` set to 0."""
    return [
        row | {"seconds": 0}
        for row in read_split_rows(workdir, "train") + read_split_rows(workdir, "validation")
    ]
