import numpy as np
import pytest

from benchmarks.scenes import cis, generate_complex_noise
from radjax.dsp.excerpt import SignalBand, estimate_signal_band
from radjax.dsp.sidebands import compute_carrier_spectra, find_sidebands

N = np.arange(100_000)


def make_audio(rng):
    """Returns real noise of unit power at normalised frequencies from 0.01 to 0.05."""
    band = abs(np.fft.rfftfreq(len(N)) - 0.03) < 0.02
    audio = np.fft.irfft(np.fft.rfft(rng.normal(size=len(N))) * band)
    return audio / audio.std()


@pytest.mark.parametrize("axis", [1, 1j], ids=["AM", "narrow FM"])
def test_find_sidebands_measures_power_and_bandwidth_below_noise(axis):
    rng = np.random.default_rng(0)
    x = (1 + 0.2 * axis * make_audio(rng)) * cis(0.2137 * N + 0.3) + generate_complex_noise(
        rng, len(N)
    )
    sidebands = find_sidebands(compute_carrier_spectra(x, 0.2137, 1024)[1])
    assert sidebands.relative_powers.sum() == pytest.approx(0.2**2, rel=0.2)
    assert 0.045 < sidebands.find_occupied_offset(0.97) < 0.08
    assert estimate_signal_band(x, SignalBand(0.2137, 1e-5)).width == pytest.approx(0.11, abs=0.04)


def test_find_sidebands_ignores_equidistant_signals_and_carrier_onset():
    rng = np.random.default_rng(0)
    neighbours = make_audio(rng) * cis(0.1 * N) + make_audio(rng) * cis(0.3 * N)
    x = 10 * cis(0.2 * N) * (N > 20_500) + neighbours + 0.1 * generate_complex_noise(rng, len(N))
    assert find_sidebands(compute_carrier_spectra(x, 0.2, 1024)[1]).find_occupied_offset(0.97) == 0
