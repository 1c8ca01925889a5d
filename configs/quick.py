"""A first run: the `dual_teacher` recipe on 70,400 pulses, a few minutes on a laptop.

    radjax train --config=quick --workdir=runs/quick

Expect a test accuracy of 0.94.
"""

from ml_collections import ConfigDict

from radjax.config import load


def get_config() -> ConfigDict:
    config = load("dual_teacher")
    config.data.training.length_exponent = 0.0
    config.data.training.snr_db = (-14, -14, -14, -13, -12, -12, -11, -10, -9, -8, -6, -3, 0, 20)
    config.train.steps = 2200
    config.train.batch_size = 32
    config.train.learning_rate = 1.2e-3
    config.train.schedule = ((0, 0), (0.04, 1), (0.25, 1), (1, 0))
    config.train.checkpoint_every = 1100
    config.train.log_every = 50
    config.eval.examples = 7040
    return config
