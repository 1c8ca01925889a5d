"""Our recipe for radio frames, on your RadioML or labelled file.

radjax train --config=radioml --config.data.path=RML2016.10a_dict.pkl --workdir=runs/radioml

Expect a test accuracy of 0.66 on our 8-class subset of RadioML 2016.04C, after about 18 epochs.
"""

from collections.abc import Iterator

from ml_collections import ConfigDict

from radjax.config import load, points


def get_config() -> ConfigDict:
    config = load("ascldnn")
    config.data.any_phase = True
    config.model = {
        "name": "moment_net",
        "cutoffs": (1.0, 0.15, 0.07, 0.025),  # The cutoffs are normalised frequencies.
        "stages": ((48, (1, 2)), (80, (1, 2, 4)), (96, (1, 2, 4))),
        "hidden": 192,
    }
    config.optimizer = {"name": "muon", "weight_decay": 0.7}
    config.train.epochs = None
    config.train.effort = 4.0  # Training uses 800 * effort * sqrt(training split size) frames.
    config.train.patience = None
    config.train.batch_size = 128
    config.train.learning_rate = 4e-3
    config.train.schedule = ((0, 0), (0.03, 1), (1, 0))
    return config


def sweep_converged() -> Iterator[dict]:
    """Yields this recipe, and each baseline trained to convergence or for at most an hour."""
    yield {"name": "radioml"}
    # An interval of 258 steps is one epoch of our subset of RadioML 2016.04C.
    budget = {"train.minutes": 60.0, "train.patience": 10, "train.checkpoint_every": 258}
    for point in points("ascldnn", "baselines"):
        yield {"config": "ascldnn"} | point | budget
