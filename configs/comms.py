"""A model for radio recordings: the `radioml` recipe on simulated frames of 11 modulations.

radjax train --config=comms --workdir=runs/comms

Expect a test accuracy of 0.65, and 0.93 at SNRs of 0 dB or more, after 4 million frames.
"""

from typing import Any

from ml_collections import ConfigDict

from radjax.config import load

LINEAR_MODULATIONS = ("BPSK", "QPSK", "8PSK", "PAM4", "QAM16", "QAM64")
# The labels of the `auto` model that correspond to a RadioML class.
RADIOML_COMPATIBLE_LABELS = (
    "BPSK",
    "QPSK",
    "8PSK",
    "QAM16",
    "QAM",
    "ASK",
    "2FSK",
    "MSK",
    "AM-DSB",
    "AM-SSB",
    "FM",
)


def get_config() -> ConfigDict:
    config = load("radioml")
    config.frontend.size = 128
    config.data.endless = True
    config.data.examples = {"train": 500, "validation": 25, "test": 100}
    config.data.training = _get_training_distribution()
    config.data.check = {"model": "auto", "labels": RADIOML_COMPATIBLE_LABELS}
    config.optimizer.weight_decay = 0.05  # Frames never repeat, so little regularisation is needed.
    config.train.steps = 16_000
    config.train.batch_size = 256
    config.train.learning_rate = 3e-3
    config.train.checkpoint_every = 2000
    return config


def _get_training_distribution() -> dict[str, Any]:
    """Returns the data settings for training, which have wider ranges than those for the test.

    They add transmitters and receivers that RadioML lacks, and favour the most informative SNRs.
    """
    return {
        "snr_db": (-14, -10, -7, -4, -2, 0, 2, 4, 6, 8, 10, 11, 12, 14, 16, 18, 20, 23, 27, 35),
        "samples_per_symbol": (7.9, 8.1),
        "settings": {
            **{
                name: {"rolloff": (0.15, 0.55), "rectangular_share": 0.08}
                for name in LINEAR_MODULATIONS
            },
            "CPFSK": {"index": (0.3, 1.1)},
            "GFSK": {"index": (0.2, 1.1), "bt": (0.27, 0.55)},
            # An analogue burst has no symbol rate to normalise by, so its audio bandwidth varies.
            "AM-DSB": {"top": (0.08, 0.6), "depth": (0.3, 1.0)},
            "AM-SSB": {"top": (0.12, 0.7), "centred_share": 0.5},
            "WBFM": {"top": (0.03, 0.4), "deviation": (0.35, 3.5)},
        },
        "channel": {
            "multipath": {"share": 0.7, "delay": 0.015},
            "frequency_offset": {"most": 0.003},
            "channel_filter": {"share": 0.4, "cutoff": (0.17, 0.3), "order": (8.0, 40.0)},
        },
    }
