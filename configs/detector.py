"""The learned detector, for `classify --detector`.

radjax train --config=detector --workdir=runs/detector
"""

from dataclasses import asdict

from ml_collections import ConfigDict

from radjax.config import load
from radjax.detection.task import DetectionTask
from radjax.signals.wideband.layout import Layout
from radjax.signals.wideband.receiver import Receiver

# The number of groups of each kind in the bank of bursts.
WAVEFORMS = {
    **{"SCF": 3, "LFM": 4, "SFM": 2, "EQFM": 1, "NLFM": 1},
    **{"BFSK": 2, "QFSK": 2, "COSTAS": 1, "BPSK": 2, "FRANK": 2},
}
TRANSMISSIONS = {
    **{"SCF": 3, "OOK": 7, "MORSE": 3, "2FSK": 6, "4FSK": 2, "MFSK": 1, "BPSK": 3, "QPSK": 2},
    **{"QAM16": 2, "OFDM": 3, "CSS": 2, "FMCW": 1, "AM-DSB": 3, "AM-SSB": 2, "FM": 6},
}


def get_config() -> ConfigDict:
    config = load("cnn_transformer")
    config.data = {
        "name": "wideband_scenes",
        "seed": 0,
        "examples": {"train": 4096, "validation": 256, "test": 512},
        "length": 2**18,
        "mirrored": False,
        "waveforms": WAVEFORMS,
        "transmissions": TRANSMISSIONS,
        "group_size": 32,
        "settings": {
            "waveforms": {},
            # A scene repeats packets and pulses itself, so that each has its own box.
            "transmissions": {
                "OOK": {"pause_share": 0.0},
                "FMCW": {"idle_share": 0.0},
                "AM-DSB": {"spurt_probability": 0.3, "suppressed_share": 0.05},
                "AM-SSB": {"spurt_probability": 0.4, "noise_share": 0.0},
                "FM": {"spurt_probability": 0.25, "music_probability": 0.6},
            },
        },
        "layout": asdict(Layout()),
        "receiver": asdict(Receiver()),
    }
    config.frontend = {"name": "spectrogram_pyramid", "size": 2**18}
    config.model = {"name": "lattice", "widths": (16, 64, 96, 96), "blocks": (1, 1, 2, 1)}
    config.task = {"name": "detection", **asdict(DetectionTask(config.frontend.size))}
    del config.task.window_length  # It follows the front end.
    config.loss = {"name": "box_detection"}
    config.optimizer = {"name": "muon", "weight_decay": 0.03}
    config.train.steps = 40_000
    config.train.batch_size = 64
    config.train.learning_rate = 2e-3
    config.train.schedule = ((0, 0.05), (0.02, 1), (0.3, 1), (1, 0))
    config.train.checkpoint_every = None
    config.train.steps_per_dispatch = 1
    return config
