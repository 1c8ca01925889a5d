"""Overlap-save convolution, which needs a quarter of the multiplications for wide kernels.

The DFT of a block turns convolution into one complex product for each frequency, and Gauss's
algorithm computes that product with three real multiplications. With a kernel of width 8, a block
of 16 outputs therefore costs 34 matrix products instead of 128.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np

from radjax.devices import is_on_accelerator
from radjax.models.linear import apply_kernel

# The number of outputs in an overlap-save block. Longer blocks save few further multiplications,
# and their transformed kernels no longer fit in the cache.
_BLOCK_LENGTH = 16
# Below this kernel width or channel count, the transforms cost more than overlap-save saves.
_MIN_WIDTH, _MIN_CHANNELS = 5, 100


def is_overlap_save_faster(width: int, channels: int, features: int) -> bool:
    """Returns True if overlap-save is faster for a kernel of shape `[width, channels, features]`.

    Returns False on an accelerator, whose convolution library selects the algorithm.
    """
    is_large = width >= _MIN_WIDTH and min(channels, features) >= _MIN_CHANNELS
    return is_large and not is_on_accelerator()


def convolve_overlap_save(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Returns the stride-1 convolution `[batch, length, features]`, with "same" padding.

    `x` is `[batch, length, channels]` and `kernel` is `[width, channels, features]`.
    """
    batch_size, length, channels = x.shape
    width, _, features = kernel.shape
    input_transform, kernel_transform, output_transform = (
        jnp.asarray(matrix, x.dtype) for matrix in _build_transform_matrices(width)
    )
    block_count, left_padding = math.ceil(length / _BLOCK_LENGTH), (width - 1) // 2
    # Each output block depends on this many consecutive input blocks.
    input_block_count = math.ceil((_BLOCK_LENGTH + width - 1) / _BLOCK_LENGTH)
    right_padding = (block_count + input_block_count - 1) * _BLOCK_LENGTH - length - left_padding
    x = jnp.pad(x, ((0, 0), (left_padding, right_padding), (0, 0)))
    x = x.reshape(
        batch_size, block_count + input_block_count - 1, _BLOCK_LENGTH, channels
    ).transpose(2, 0, 1, 3)
    inputs = jnp.concatenate(
        [
            x[: _BLOCK_LENGTH + width - 1 - i * _BLOCK_LENGTH, :, i : i + block_count]
            for i in range(input_block_count)
        ]
    )

    spectra = apply_kernel(input_transform, inputs.reshape(len(inputs), -1)).reshape(
        len(input_transform), -1, channels
    )
    responses = apply_kernel(kernel_transform, kernel.reshape(width, -1)).reshape(
        -1, channels, features
    )
    products = jax.vmap(apply_kernel)(spectra, responses)
    y = apply_kernel(output_transform, products.reshape(len(input_transform), -1))
    y = y.reshape(_BLOCK_LENGTH, batch_size, block_count, features).transpose(1, 2, 0, 3)
    return y.reshape(batch_size, block_count * _BLOCK_LENGTH, features)[:, :length]


def _build_transform_matrices(width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns real matrices A, B and C such that x correlated with h is C @ ((A @ x) * (B @ h)).

    With X = a + ib and H = c + id, XH is (1 + i) c(a + b) + i a(d - c) - b(c + d).
    """
    # The DFT size is odd, so that only the DC bin is real.
    dft_size = (_BLOCK_LENGTH + width - 1) | 1
    twiddles = np.exp(
        2j * np.pi * np.outer(np.arange(1, dft_size // 2 + 1), np.arange(dft_size)) / dft_size
    )
    x = twiddles.conj()[:, : _BLOCK_LENGTH + width - 1]
    h = twiddles[:, :width]
    y = 2 * twiddles[:, :_BLOCK_LENGTH]
    return (
        np.vstack([np.ones(x.shape[1]), x.real + x.imag, x.real, x.imag]),
        np.vstack([np.ones(width), h.real, h.imag - h.real, h.real + h.imag]),
        np.vstack([np.ones(_BLOCK_LENGTH), y.real - y.imag, -y.imag, -y.real]).T / dft_size,
    )
