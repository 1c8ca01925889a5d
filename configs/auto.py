"""A model for any signal: it classifies radio signals, and routes radar pulses to `radar`.

radjax train --config=auto --workdir=runs/auto

The shipped weights were trained on 4.1 million excerpts and had not converged. To continue
training from them, add `--config.train.start_from=auto --config.data.seed=8`.
"""

from typing import Any

from ml_collections import ConfigDict

from radjax.config import load

# The relative sampling frequency of each transmission. The families have similar totals, with more
# weight for the most varied ones.
TRANSMISSION_WEIGHTS = {
    **{"SCF": 3, "OOK": 7, "ASK": 2},
    **{"2FSK": 5, "MSK": 1, "4FSK": 3, "MFSK": 2},
    **{"BPSK": 3, "QPSK": 2, "OQPSK": 1, "PI4-QPSK": 1, "8PSK": 2},
    **{"QAM16": 2, "QAM": 2, "APSK": 2, "OFDM": 5, "CSS": 5, "FMCW": 2},
    **{"AM-DSB": 5, "AM-SSB": 3, "FM": 6},
    **{"RANDOM_KEYING": 2, "NOISE_BURST": 1, "TONE_COMB": 1, "RECEIVER_NOISE": 1},
}


def get_config() -> ConfigDict:
    config = load("radar")
    radar_data = config.data
    config.data = {
        "name": "excerpts",
        "seed": 1,
        "examples": {"train": 100, "validation": 4, "test": 10},
        "endless": True,
        "pulse_model": "radar",
        "short_pulse_model": "radar_short",
        "transmissions": tuple(TRANSMISSION_WEIGHTS),
        "waveforms": radar_data.waveforms,
        "weights": TRANSMISSION_WEIGHTS | {"pulse": 16, "noise": 2},
        "snr_db": (2, 5, 7, 9, 11, 13, 15, 17, 20, 23, 27, 32, 45),
        "band": {"name": "whole", **radar_data.training.band},
        "settings": {"waveforms": radar_data.training.settings, "transmissions": {}},
        "channel": {
            "drift": {"share": 0.5},
            "compression": {"share": 0.2},
            # This models a filter's transition band, with up to 22 dB of tilt over a signal's band.
            "tilt": {"share": 0.2, "most_db": 60.0},
            "delay_spread": {"share": 0.6},
            "mistuning": {"share": 0.27},
            "fading": {"share": 0.3},
            "quantisation": {"share": 0.1, "bits": (3, 8), "full_scale": (0.25, 2.0)},
            "neighbour": {"share": 0.25},
            "impulses": {"share": 0.1},
            "gain_step": {"share": 0.15},
            "passband": {"share": 0.65},
        },
    }
    config.frontend = {"name": "excerpt"}
    # A layer is (filters, kernel, stride), with pairs over (frames, bins).
    stride_2x2, stride_1x2, stride_1x4 = ((3, 3), (2, 2)), ((1, 3), (1, 2)), ((1, 4), (1, 4))
    stems: dict[str, tuple] = {
        "spectrograms": ((4, 4), 96, (32, (2, 2)), (48, *stride_2x2), (64, *stride_2x2)),
        "samples": (
            (1, 4),
            64,
            (32, (1, 2)),
            (32, *stride_1x2),
            (48, *stride_1x4),
            (64, *stride_1x2),
        ),
        "spectra": ((1, 2), 64, (32, (1, 3)), (48, *stride_1x2), (64, *stride_1x4)),
        "symbols": ((1, 1), 40, (40, (1, 1)), (40, (1, 2), (1, 2))),
    }
    config.model = {
        "name": "pooled_views",
        "hidden": 192,
        "stems": {view: _build_stem(view, *settings) for view, settings in stems.items()},
    }
    config.task.coding = "softmax"
    config.train.steps = 20_000
    config.train.batch_size = 128
    config.train.learning_rate = 2e-3
    config.train.checkpoint_every = 1000
    return config


def _build_stem(view: str, patch: tuple[int, int], width: int, *layers: tuple) -> dict[str, Any]:
    return {"patches": {view: patch}, "width": width, "layers": layers}
