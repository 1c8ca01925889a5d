"""One to three of the radar paper's waveforms at a time, each for 40 to 100 % of the pulse.

    radjax train --config=multi_component --workdir=runs/multi

It has 164 classes, at -10 to 0 dB, and the recipe of `dual_teacher`. No weights are shipped.
Expect a test accuracy of 0.90 after 270,000 pulses.
"""

from collections.abc import Iterator

from ml_collections import ConfigDict

from radjax.config import load


def get_config() -> ConfigDict:
    config = load("dual_teacher")
    data = config.data
    data.components = 3
    data.lasting = (0.4, 1.0)
    data.snr_db = (-10, -8, -6, -4, -2, 0)
    data.examples = {"train": 400, "validation": 4, "test": 12}
    del data.training
    config.train.steps = 16_000
    config.train.batch_size = 64
    config.train.learning_rate = 2e-3
    config.train.checkpoint_every = 4000
    return config


def sweep_methods() -> Iterator[dict]:
    """Yields our recipe and the paper's method, each trained for an hour on the same pulses."""
    paper_config = load("cnn_transformer")
    budget = {"train.minutes": 60.0, "train.checkpoint_every": None}
    yield {"name": "Our recipe"} | budget
    sections = {
        section: paper_config[section].to_dict()
        for section in ("frontend", "model", "task", "optimizer")
    }
    training = {
        f"train.{key}": paper_config.train[key]
        for key in ("batch_size", "learning_rate", "schedule")
    }
    yield {"name": "CNN&Transformer"} | sections | training | budget
