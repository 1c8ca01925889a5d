"""The shape, frequency axes and scaling that all the time-frequency images have in common.

An image is `[rows, columns]`. Frequency increases with the row index, and the columns span the
duration of the pulse. Row k is at the normalised frequency (k + 1) / 448 for a real pulse, and at
(k - 112) / 224 for an IQ pulse. In window lengths, one IQ sample counts as two real samples.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from radjax import devices
from radjax.frontends.frontend import compute_safe_sqrt

# The image height and width in pixels, which is the input size of the radar paper's 2-D networks.
IMAGE_SIZE = 224
# For pulses shorter than this many real samples, the windows shrink in proportion to the length.
FULL_WINDOW_LENGTH = 2048

# A function from one pulse `[samples]` and its length to a power distribution `[rows, columns]`.
Distribution = Callable[[jax.Array, jax.Array], jax.Array]


def compute_images(
    signal: jax.Array, length: jax.Array, *, real: Distribution, iq: Distribution
) -> jax.Array:
    """Returns amplitude images `[batch, SIDE, SIDE]`, each normalised to a peak of 1.

    Args:
      signal: zero-padded pulses `[batch, samples]`.
      length: the number of valid samples in each pulse, `[batch]`.
      real: computes the power distribution of a real pulse.
      iq: computes the power distribution of an IQ pulse.
    """

    def compute_image(x: jax.Array, length: jax.Array) -> jax.Array:
        if jnp.iscomplexobj(x):  # A pulse whose imaginary part is zero is treated as real.
            power = jax.lax.cond(x.imag.any(), lambda: iq(x, length), lambda: real(x.real, length))
        else:
            power = real(x, length)
        relative_power = power / jnp.maximum(_compute_maximum(power), 1e-30)
        return compute_safe_sqrt(relative_power.clip(0, 1))

    if devices.is_on_accelerator():
        return jax.vmap(compute_image)(signal, length)
    # On a CPU, processing one pulse at a time keeps its intermediate arrays in cache.
    return jax.lax.map(lambda pulse: compute_image(*pulse), (signal, length))


def _compute_maximum(image: jax.Array) -> jax.Array:
    """Returns the maximum of `image`, by repeated pairwise reduction.

    On a CPU, one large `max` is multithreaded and stalls when the other cores are busy.
    """
    columns = image.T
    while len(columns) % 2 == 0:
        columns = jnp.maximum(*jnp.split(columns, 2))
    return columns.max()
