"""A model for real recordings: 18 waveforms and their pairs, real or IQ, of any length.

    radjax train --config=radar --config.train.dtype=bfloat16 --workdir=runs/radar

Training uses 4.8 million pulses and takes about 4 minutes on an H100. The shipped weights have a
test accuracy of 0.98. They were trained on low-SNR and spectrally inverted pulses only in a short
second run: see docs/results.md.
"""

from typing import Any

from ml_collections import ConfigDict

from radjax.config import load
from radjax.labels import PAPER_WAVEFORMS

ADDITIONAL_WAVEFORMS = ("NLFM", "COSTAS", "P1", "P2", "P3", "P4", "T1", "T2", "T3", "T4")


def get_config() -> ConfigDict:
    config = load("dual_teacher")
    # These settings define the test distribution, and `data.training` overrides them in training.
    data = config.data
    data.waveforms = PAPER_WAVEFORMS + ADDITIONAL_WAVEFORMS
    data.strangers = ("NOISE_BURST", "RANDOM_PHASE")
    data.snr_db = tuple(range(5, 31))
    data.examples = {"train": 20, "validation": 2, "test": 8}
    data.length = (32, 32768)
    data.length_exponent = 1.0
    data.shortest_pair = 256
    data.shortens = True
    data.iq_share = 0.5
    data.timing_error = 0.03
    data.rise = 0.03
    data.band = {"name": "whole", "least_sweep": 16.0, "least_hop": 2.0, "widest": 0.7}
    data.settings = {"FRANK": {"orders": (4, 5, 6, 7, 8)}}
    for effect in ("multipath", "tilt", "iq_imbalance", "quantisation"):
        data.channel[effect].share = 1.0
    data.training = _get_training_distribution()

    config.frontend = {
        "name": "zoom",
        "whole": {"frames": 64, "size": 128, "windows": (1 / 24, 1 / 5)},
        "close_ups": {
            "near": {"span": 96, "places": 3, **_build_spectrogram(1 / 24, 1 / 12, 1 / 5, 1 / 2)},
            "middle": {"span": 384, "places": 2, **_build_spectrogram(1 / 48, 1 / 12)},
            "far": {"span": 3072, "places": 2, **_build_spectrogram(1 / 48)},
        },
    }
    config.model = {
        "name": "multi_view",
        "width": 128,
        "encoders": 4,
        "heads": 4,
        "hidden": 256,
        "stems": {
            "whole": _build_stem({"whole": (2, 4)}, (32, 48, 64, 96), pool=(2, 1)),
            "near": _build_stem({"near": (2, 2)}, (48, 80, 112, 128), pool=(1, 2)),
            "middle": _build_stem({"middle": (2, 2)}, (32, 48, 80, 96), pool=(2, 2)),
            "far": _build_stem({"far": (4, 2)}, (16, 32, 48, 64), pool=(1, 2)),
        },
    }
    config.train.steps = 18_880
    config.train.batch_size = 256
    return config


def _get_training_distribution() -> dict[str, Any]:
    """Returns the data settings for training, which have wider ranges than those for the test."""
    hopping = {"random_share": 0.3, "continuous_share": 0.3}
    low_snrs_db = (-12, -11, -11, -10, -10, -10, -9, -8, -7, -6)
    orders = {"orders": (3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8)}
    return {
        "snr_db": (
            *low_snrs_db,
            -4,
            -2,
            -1,
            0,
            0,
            1,
            2,
            3,
            4,
            5,
            6,
            7,
            8,
            10,
            12,
            14,
            17,
            20,
            24,
            30,
            40,
            80,
        ),
        "single_weight": 6,
        "length_exponent": 1.1,
        "shortest_pair": 200,
        "shortest_weak": 4000,
        "inverted_share": 0.25,
        "timing_error": 0.04,
        "rise": 0.07,
        "band": {"least_sweep": 7.0, "least_hop": 1.2, "widest": 0.85},
        "settings": {
            "BFSK": hopping,
            "QFSK": hopping | {"random_share": 0.5},
            "COSTAS": hopping | {"random_share": 0.6},
            "BPSK": {"random_share": 0.15},
            "T1": {"raised_share": 0.55},
            "T2": {"truncated_share": 0.3, "raised_share": 0.45, "continuous_share": 0.45},
            **dict.fromkeys(("FRANK", "P1", "P3", "P4"), orders),
        },
        "channel": {
            "second_sideband": {"share": 0.05},
            "bandpass": {"share": 0.25},
            "droop": {"share": 0.15, "most_db": 12.0},
            "multipath": {"share": 0.7, "loss_db": (4.0, 26.0), "delay": 0.025},
            "tilt": {"share": 0.7, "most_db": 8.0},
            "receiver_filter": {"share": 0.1},
            "dc_offset": {"share": 0.1},
            "iq_imbalance": {"share": 0.7, "most_db": 0.8, "most_degrees": 5.0},
            "quantisation": {"share": 0.25, "bits": (5, 12), "full_scale": (0.5, 4.0)},
        },
    }


def _build_spectrogram(*windows: float) -> dict[str, Any]:
    return {"frames": 64, "size": 64, "windows": windows}


def _build_stem(patches: dict, filters: tuple[int, ...], pool: tuple[int, int]) -> dict[str, Any]:
    first, *middle, last = filters
    stride_2x2 = ((3, 3), (2, 2))
    layers = (
        (first, (2, 2)),
        *((count, *stride_2x2) for count in middle),
        (last, *stride_2x2, pool),
    )
    return {"patches": patches, "layers": layers}
