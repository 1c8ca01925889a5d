import numpy as np

from benchmarks.bursts import CONSTELLATION_POINTS, generate_baseband_signal
from radjax.classification.batch import Batch
from radjax.data.dataset import Split
from radjax.evaluation.constellations import recover_constellations


def test_recover_constellations_handles_random_timing_and_phase():
    rng, names = np.random.default_rng(0), ("BPSK", "QPSK", "8PSK")
    label = np.arange(3).repeat(8)
    frames = np.array(
        [generate_baseband_signal(rng, names[i], 40)[rng.integers(64) :: 8][:256] for i in label]
    )
    frames = np.complex64(frames * np.exp(2j * np.pi * rng.random((24, 1))))
    split = Split(label, np.zeros(24), frames.__getitem__, lambda x: Batch(x, None, None, {}))
    for name, symbols in zip(
        names, recover_constellations(split, np.array([0, 8, 16])), strict=True
    ):
        rotation = np.exp(1j * np.pi / len(CONSTELLATION_POINTS[name])) if name != "BPSK" else 1
        assert len(symbols) > 240
        assert np.median(abs(symbols[:, None] - rotation * CONSTELLATION_POINTS[name]).min(1)) < 0.2
