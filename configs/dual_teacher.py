"""Our recipe for the radar paper's 44 classes, on its test protocol.

    radjax train --config=dual_teacher --config.train.dtype=bfloat16 --workdir=runs/teacher

Expect a test accuracy of 0.99, after 26 million pulses and about 5 minutes on an H100.
"""

import math

from ml_collections import ConfigDict

from radjax.config import load


def get_config() -> ConfigDict:
    config = load("cnn_transformer")
    config.data.endless = True
    # Most errors are on short pulses at the lowest SNRs, so training oversamples those. The other
    # SNRs extend to infinity, so that noiseless pulses are in the training distribution.
    config.data.training = {
        "length_exponent": 1.0,
        "snr_db": (*[-14] * 6, -13, *[-12] * 3, -11, -10, -9, -8, -6, -3, 0, 8, 20, math.inf),
    }
    config.frontend = {
        "name": "multi_resolution",
        "without": (),
        "views": {
            "tones": {"frames": 16, "size": 2048, "windows": (1 / 8,), "slopes": ()},
            "sweeps": {"frames": 128, "size": 256, "windows": (1 / 40,), "slopes": ()},
            "chirps": {"frames": 32, "size": 256, "windows": (1,), "slopes": (0.17, 0.52, 0.9)},
        },
    }
    config.model = {
        "name": "multi_view",
        "width": 96,
        "encoders": 2,
        "heads": 4,
        "hidden": 192,
        # A layer is (filters, kernel, stride, pool), with pairs over (frames, bins).
        "stems": {
            "spectrum": {
                "patches": {"spectrum": (1, 8)},
                "layers": (
                    (16, (1, 2), (1, 1), (1, 1)),
                    (32, (1, 6), (1, 2), (1, 2)),
                    (48, (1, 6), (1, 2), (1, 4)),
                    (64, (1, 3), (1, 1), (1, 8)),
                ),
            },
            "tones": {
                "patches": {"tones": (2, 4)},
                "layers": (
                    (32, (2, 3), (1, 1), (1, 1)),
                    (48, (3, 4), (2, 2), (1, 2)),
                    (64, (3, 4), (2, 1), (1, 2)),
                    (128, (2, 3), (2, 1), (1, 2)),
                ),
            },
            "sweeps": {
                "patches": {"sweeps": (4, 2), "chirps": (1, 2)},
                "layers": (
                    (48, (3, 5), (2, 1), (1, 1)),
                    (64, (3, 5), (2, 1), (1, 2)),
                    (96, (3, 5), (2, 1), (1, 2)),
                    (160, (3, 4), (2, 1), (1, 2)),
                ),
            },
        },
    }
    config.task.coding = "compositional"
    config.optimizer = {"name": "muon", "weight_decay": 0.05}
    config.train.steps = 51_440
    config.train.batch_size = 512
    config.train.learning_rate = 1.5e-3
    config.train.schedule = ((0, 0), (0.02, 1), (1, 0))
    config.train.checkpoint_every = 5000
    return config
