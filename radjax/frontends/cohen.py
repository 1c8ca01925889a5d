"""The Cohen's class distributions that the radar paper's CNN-SPWVD and CNN-CWD take as input:

    C(t, f) = sum over m and u of  h(m) k(u, m) z(t + u + m) z*(t + u - m) exp(-4 pi i f m)

z is the analytic signal, h is a window over the lag m, and k is a time kernel that sums to 1.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from radjax.errors import require
from radjax.frontends.frontend import pad_with_zeros, require_even_size
from radjax.frontends.image import FULL_WINDOW_LENGTH, IMAGE_SIZE, compute_images
from radjax.registry import frontends
from radjax.signals import cycles

# The non-negative lags, in samples. Their number matches the frequency resolution to the row
# spacing, so a tone between two rows is not lost. Lag -m is the complex conjugate of lag m.
_LAGS = np.arange(IMAGE_SIZE // 2)
# The time offsets u of the kernel, in samples. They span more than one column of the longest pulse,
# so every sample contributes to the image.
_OFFSETS = np.arange(-127, 128)


@frontends.register("spwvd")
@dataclass(frozen=True)
class SmoothedPseudoWignerVille:
    """Computes images `[batch, 224, 224]` with the same Hann time kernel k at every lag."""

    size: int = 32768  # The maximum pulse length, in samples.

    def __post_init__(self) -> None:
        require_even_size(self.size)

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.size,)

    def __call__(self, signal: jax.Array, length: jax.Array) -> jax.Array:
        return compute_images(signal, length, real=self._transform_real, iq=self._transform_iq)

    def _compute_kernel_weights(self) -> np.ndarray:
        """Returns the factors `[offsets, lags]` that multiply the time window."""
        return np.ones((len(_OFFSETS), len(_LAGS)))

    def _transform_real(self, x: jax.Array, length: jax.Array) -> jax.Array:
        z = _compute_analytic_signal(pad_with_zeros(x, self.size))
        # The roll makes row 0 the first bin above 0 Hz.
        return jnp.roll(self._compute_distribution(z, length), -1, 0)

    def _transform_iq(self, x: jax.Array, length: jax.Array) -> jax.Array:
        return self._compute_distribution(
            _upsample_by_two(pad_with_zeros(x, self.size)), 2 * length
        )

    def _compute_distribution(self, z: jax.Array, length: jax.Array) -> jax.Array:
        """Returns C `[rows, columns]` of `z[:length]`, at normalised frequencies 0, 1 / 448, ..."""
        # At the minimum scale of 1/64, the windows still span three samples.
        window_scale = (length / FULL_WINDOW_LENGTH).clip(1 / 64, 1)
        k = (
            _compute_hann_window(_OFFSETS, window_scale * (len(_OFFSETS) + 1))[:, None]
            * self._compute_kernel_weights()
        )
        weights = _compute_hann_window(_LAGS, window_scale * IMAGE_SIZE) * k / k.sum(0)
        z = jnp.where(jnp.arange(len(z)) < length, z, 0)
        centres = (2 * jnp.arange(IMAGE_SIZE) + 1) * length // (2 * IMAGE_SIZE)
        return jnp.fft.hfft(_compute_local_autocorrelation(z, centres, weights), IMAGE_SIZE, axis=0)


@frontends.register("choi_williams")
@dataclass(frozen=True)
class ChoiWilliams(SmoothedPseudoWignerVille):
    """Computes images `[batch, 224, 224]` with a time kernel k that is narrower at small lags.

    The time window is multiplied by exp(-sigma u^2 / (4 tau^2)), where tau = 2 m.
    """

    sigma: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            0 < self.sigma < np.inf, f"frontend.sigma must be positive and finite, got {self.sigma}"
        )

    def _compute_kernel_weights(self) -> np.ndarray:
        u, tau = _OFFSETS[:, None], 2 * _LAGS[1:]
        return np.hstack([u == 0, np.exp(-self.sigma * u**2 / (4 * tau**2))])


def _compute_analytic_signal(x: jax.Array) -> jax.Array:
    """Returns x + i Hilbert(x), which has no negative frequencies to cause cross terms."""
    quadrature = jnp.pad(-1j * jnp.fft.rfft(x)[1:-1], 1)
    return jax.lax.complex(x, jnp.fft.irfft(quadrature))


def _upsample_by_two(x: jax.Array) -> jax.Array:
    """Returns the IQ signal `x` at twice the rate, shifted to normalised frequencies 0 to 0.5.

    This prevents aliasing, because C has a period of 0.5 in normalised frequency.
    """
    return jnp.fft.ifft(jnp.fft.fftshift(jnp.fft.fft(x)), 2 * len(x))


def _compute_hann_window(n: np.ndarray, width: jax.Array) -> jax.Array:
    position = jnp.asarray(n) / width
    return jnp.where(abs(position) < 0.5, cycles.cos(position / 2) ** 2, 0)


def _compute_local_autocorrelation(
    z: jax.Array, centres: jax.Array, weights: jax.Array
) -> jax.Array:
    """Returns the sum over u of weights(u, m) z(t + u + m) z*(t + u - m), as `[lags, centres]`."""
    offset_count, lag_count = weights.shape
    radius = offset_count // 2 + lag_count - 1
    z = jnp.pad(z, radius)
    # With the centres on the last axis, each u is a vectorised product of two contiguous slices.
    frames = jax.vmap(lambda t: jax.lax.dynamic_slice(z, (t,), (2 * radius + 1,)), 0, 1)(centres)
    reversed_conjugate = frames[::-1].conj()

    def accumulate_offset(u: jax.Array, total: jax.Array) -> jax.Array:
        advanced = jax.lax.dynamic_slice_in_dim(frames, lag_count - 1 + u, lag_count)
        delayed_conjugate = jax.lax.dynamic_slice_in_dim(
            reversed_conjugate, 2 * radius + 1 - lag_count - u, lag_count
        )
        weight, product = weights[u][:, None], advanced * delayed_conjugate
        # Scaling the real and imaginary parts separately avoids promoting `weight` to complex.
        return total + jax.lax.complex(weight * product.real, weight * product.imag)

    return jax.lax.fori_loop(
        0, offset_count, accumulate_offset, jnp.zeros((lag_count, len(centres)), z.dtype), unroll=5
    )
