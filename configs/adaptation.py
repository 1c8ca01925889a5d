"""The `comms` model, adapted to your receiver's frames without their labels.

    radjax train --config=adaptation --config.data.unlabelled_path=frames.npz --workdir=runs/adapted

The labelled frames are simulated, as they were for `comms`.
"""

from collections.abc import Iterator

from ml_collections import ConfigDict

from radjax.config import load


def get_config() -> ConfigDict:
    config = load("comms")
    config.data.unlabelled_path = ""
    config.loss = {"name": "pseudo_label", "threshold": 0.9}
    config.train.start_from = "comms"
    config.train.steps = 400
    config.train.batch_size = 64
    config.train.learning_rate = 3e-4
    config.train.checkpoint_every = None
    # The validation frames are simulated, so they cannot select a model for the target frames.
    config.train.keep = "last"
    config.eval.examples = 2200
    return config


def sweep_methods() -> Iterator[dict]:
    """Yields the adaptation, and a control that trains for as many steps without target frames."""
    yield {"name": "Source only", "loss": {"name": "cross_entropy"}}
    yield {"name": "Pseudo-labels"}
