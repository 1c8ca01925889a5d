"""The `radar` model, fine-tuned on your own labelled file and its classes.

    radjax train --config=own_data --config.data.path=pulses.npz --workdir=runs/mine

Add `--config.train.start_from=random` to start from random weights.
"""

from ml_collections import ConfigDict

from radjax.config import load


def get_config() -> ConfigDict:
    config = load("radar")
    augment = load("cnn_transformer").data.channel
    for effect in ("multipath", "tilt", "frequency_offset", "extra_noise"):
        augment[effect].share = 0.5
    config.data = {
        "name": "labelled",
        "path": "",
        "seed": 0,
        "validation_share": 0.15,
        "test_share": 0.15,
        "split_by": "samples",
        "max_length": 32768,
        "augment": augment,
    }
    config.train.start_from = "radar"
    config.train.steps = None  # None derives the step count from the size of the file.
    config.train.checkpoint_every = None  # None saves eight checkpoints per run.
    config.train.batch_size = 32
    config.train.learning_rate = 1e-3
    config.train.schedule = ((0, 0), (0.05, 1), (1, 0))
    config.train.log_every = 20
    return config
