"""Pseudo-labelling on the radar paper's 44 classes, with 5 labelled pulses per class.

radjax train --config=semi_supervised --workdir=runs/semi_supervised
radjax sweep --config=semi_supervised --sweep=methods --seeds=3 --workdir=runs/few_labels
"""

from collections.abc import Iterator

from ml_collections import ConfigDict

from radjax.config import load


def get_config() -> ConfigDict:
    config = load("quick")
    del config.data.training  # The training pulses have the test pulses' SNRs and lengths.
    config.data.endless = False
    config.data.examples_per_class = 5
    # The pulses lie between 0.05 and 0.45, so this shift keeps them in the band.
    config.data.augment = {"frequency_offset": {"share": 1.0, "most": 0.05}}
    config.loss = {
        "name": "pseudo_label",
        "threshold": 0.9,
        "unlabelled_weight": 1.0,
        "effects": {
            "multipath": {"share": 0.5},
            "droop": {"share": 0.5},
            "extra_noise": {"share": 1.0, "snr_db": (-3.0, 10.0)},
        },
    }
    config.train.unlabelled_ratio = 2
    config.train.steps = 10_000
    config.train.checkpoint_every = None
    return config


def sweep_methods() -> Iterator[dict]:
    """Yields both methods, with the same labels, augmentation and training time."""
    yield {"name": "Supervised", "loss": {"name": "cross_entropy"}, "train.minutes": 60.0}
    yield {"name": "Pseudo-labels", "train.minutes": 60.0}
