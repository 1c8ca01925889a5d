"""The shipped detector, fine-tuned on your own annotated recordings.

radjax train --config=own_detector --config.data.path=recordings --workdir=runs/my_detector
"""

from ml_collections import ConfigDict

from radjax.config import load


def get_config() -> ConfigDict:
    config = load("detector")
    config.data = {
        "name": "recorded_scenes",
        "path": "",
        "seed": 0,
        "length": config.frontend.size,
        "validation_share": 0.15,
        "test_share": 0.15,
    }
    config.train.start_from = "detector"
    config.train.steps = 200
    config.train.batch_size = 8
    config.train.learning_rate = 5e-4
    config.train.schedule = ((0, 0), (0.1, 1), (1, 0))
    config.train.log_every = 10
    return config
