import numpy as np
import pytest

from benchmarks.scenes import generate_complex_noise
from radjax.dsp.cyclic_prefix import has_cyclic_prefix, is_gaussian_with_cyclic_prefix


@pytest.mark.parametrize(
    ("symbol_length", "prefix_length"), [(64, 16), (2048, 504), (8192, 256), (1024, 72)]
)
def test_has_cyclic_prefix_detects_ofdm_at_0_db(symbol_length, prefix_length):
    rng = np.random.default_rng(0)
    symbols = np.fft.ifft(
        1j ** rng.integers(4, size=(200_000 // symbol_length, symbol_length)), norm="ortho"
    )
    x = np.hstack([symbols[:, -prefix_length:], symbols]).ravel()
    x += generate_complex_noise(rng, len(x))
    assert has_cyclic_prefix(x)
    assert is_gaussian_with_cyclic_prefix(x)


def test_has_cyclic_prefix_rejects_noise_with_echo_tone_or_loop():
    x = generate_complex_noise(np.random.default_rng(0), 100_000)
    signals = (
        x,
        x + 0.5 * np.roll(x, 3000),
        x + np.exp(1j * np.arange(len(x))),
        np.tile(x[:9000], 9),
    )
    assert not any(map(has_cyclic_prefix, signals))
