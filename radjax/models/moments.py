"""Per-sample features that distinguish modulations, computed in several bandwidths."""

import jax
import jax.numpy as jnp
import numpy as np

from radjax.frontends.frontend import compute_squared_magnitude, pad_with_zeros

# The number of zeros appended to a frame, so that the filter transients do not wrap around.
_PADDING_LENGTH = 32
_FILTER_ORDER = 6  # The order of the Butterworth low-pass filters.
# The lag, in periods of the cutoff frequency. At the cutoff, the phase difference over twice the
# lag then stays below half a cycle.
_LAG_CYCLES = 0.15


def compute_moment_features(z: jax.Array, cutoffs: tuple[float, ...]) -> jax.Array:
    """Returns real features `[batch, samples, 11 * len(cutoffs)]`.

    With u the low-pass filtered frame, the features for each cutoff are the envelope of u and the
    real and imaginary parts of:

    - u itself;
    - u with its phase doubled and quadrupled, which maps BPSK and QPSK each to a single point;
    - the lag product of u, whose phase is proportional to the instantaneous frequency of FSK;
    - the fluctuation of u about its mean, in phase with the mean for AM and in quadrature for FM.

    Args:
      z: complex frames `[batch, samples]` with unit power.
      cutoffs: the normalised cutoff frequencies of the low-pass filters.
    """
    sample_count = z.shape[1]
    frequency = np.fft.fftfreq(sample_count + _PADDING_LENGTH)
    gains = (1 + (frequency / np.array(cutoffs)[:, None]) ** (2 * _FILTER_ORDER)) ** -0.5
    u = jnp.fft.ifft(jnp.fft.fft(pad_with_zeros(z, len(frequency)))[:, None] * gains.astype("f"))
    lag_product = jnp.stack(
        [_compute_lag_product(u[:, i], cutoff) for i, cutoff in enumerate(cutoffs)], 1
    )[..., :sample_count]
    u = u[..., :sample_count]

    envelope = jnp.sqrt(compute_squared_magnitude(u) + 1e-6)
    doubled_phase = u * u * (1 / envelope)
    quadrupled_phase = doubled_phase * doubled_phase * (1 / envelope)
    mean = u.mean(-1, keepdims=True)
    fluctuation = (u - mean) * mean.conj()
    fluctuation *= jax.lax.rsqrt(
        compute_squared_magnitude(fluctuation[:, :1]).mean(-1, keepdims=True) + 1e-12
    )
    channels = [
        part
        for x in (u, doubled_phase, quadrupled_phase, lag_product, fluctuation)
        for part in (x.real, x.imag)
    ]
    return jax.lax.optimization_barrier(jnp.concatenate([*channels, 2 * envelope - 1.5], 1)).mT


def _compute_lag_product(u: jax.Array, cutoff: float) -> jax.Array:
    """Returns u[n + lag] u*[n - lag], scaled to the amplitude of `u`.

    The lag is inversely proportional to the normalised frequency `cutoff`.
    """
    lag = int(np.clip(round(_LAG_CYCLES / cutoff), 1, _PADDING_LENGTH // 2))
    product = jnp.roll(u, -lag, -1) * jnp.roll(u, lag, -1).conj()
    return product * (compute_squared_magnitude(product) + 1e-6) ** -0.25
