"""Crowded scenes of radar pulses and radio bursts with their boxes, for a detector of your own.

    radjax generate --config=scenes --count=16 --output=scenes.npz

It defines only a data set: the classifiers do not take a whole scene as input.
"""

from ml_collections import ConfigDict

from radjax.config import load
from radjax.labels import PAPER_WAVEFORMS

LINEAR_MODULATIONS = ("BPSK", "QPSK", "8PSK", "QAM16")


def get_config() -> ConfigDict:
    config = load("cnn_transformer")
    config.data = {
        "name": "scenes",
        "seed": 0,
        "examples": {"train": 2000, "validation": 100, "test": 200},
        "endless": True,
        "length": 262_144,
        "signals": (3, 10),
        "waveforms": PAPER_WAVEFORMS,
        "transmissions": (
            "OOK",
            "2FSK",
            "4FSK",
            *LINEAR_MODULATIONS,
            "OFDM",
            "CSS",
            "FMCW",
            "FM",
            "AM-DSB",
        ),
        "pulse_share": 0.5,
        "pulses": {"length": (1000, 30_000), "span": (0.005, 0.25), "cycles": 60.0},
        "bursts": {"length": (16_000, 262_144), "span": (0.005, 0.12), "cycles": 800.0},
        "snr_db": (10,),
        "snr_spread_db": 20.0,
        "least_energy_db": 30.0,
        "time_gap": 2000,
        "frequency_gap": 0.01,
        "settings": {
            "waveforms": {},
            # Long pauses are disabled, because they would make the end of a burst ambiguous.
            "transmissions": {
                "OOK": {"width": (1.0, 2.0), "pause_share": 0.0},
                "2FSK": {"index": (0.5, 4.0)},
                "OFDM": {"subcarriers": (16, 64, 256), "idle_share": 0.0},
                "FMCW": {"idle_share": 0.0},
                "AM-DSB": {"suppressed_share": 0.0},
            },
        },
        "channel": {
            "tilt": {"share": 1.0, "most_db": 3.0},
            "dc_offset": {"share": 1.0, "loss_db": (0.0, 30.0)},
            "iq_imbalance": {"share": 0.0},
            "quantisation": {"share": 0.0},
        },
    }
    return config
