"""Strided 1-D convolution, with forward and backward passes in the forms that XLA runs fastest."""

import math
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.models import fourier
from radjax.models.custom_gradient import apply_with_custom_gradient
from radjax.models.linear import get_activation_dtype

_LAYOUT = ("NWC", "WIO", "NWC")
# A matrix product needs about this many columns to fill the CPU's vector registers.
_MIN_MATMUL_COLUMNS = 32


class Convolution(nn.Module):
    """A 1-D convolution with "same" padding, which equals `nn.Conv` with the same weights.

    It maps `[batch, length, channels]` to `[batch, ceil(length / stride), features]`. `width` is
    the number of kernel taps, and `dtype` is the compute dtype.
    """

    features: int
    width: int
    stride: int = 1
    dtype: DTypeLike = jnp.float32
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.width, x.shape[-1], self.features)
        kernel = self.param("kernel", self.kernel_init, shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        x, kernel, bias = (
            array.astype(get_activation_dtype(self.dtype)) for array in (x, kernel, bias)
        )
        if self.stride == 1 and fourier.is_overlap_save_faster(*shape):
            return fourier.convolve_overlap_save(x, kernel) + bias
        return convolve_strided(x, kernel, self.stride) + bias


def _convolve_reference(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Returns y[t] = sum over k of x[stride * t + k - left_padding] @ kernel[k]."""
    return jax.lax.conv_general_dilated(x, kernel, (stride,), "SAME", dimension_numbers=_LAYOUT)


def convolve_strided(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Returns the same result as `_convolve_reference`, with a faster output and gradient.

    `x` is `[batch, length, channels]` and `kernel` is `[width, channels, features]`.
    """
    return apply_with_custom_gradient(
        partial(_forward, stride), partial(_backward, stride), x, kernel
    )


def _forward(stride: int, x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple]:
    """Returns the convolution's output and the residuals `(x, kernel)`.

    If there are few features, shifted copies of the kernel are concatenated so that one matrix
    product computes several consecutive outputs.
    """
    batch_size, length, _ = x.shape
    width, _, features = kernel.shape
    output_length = math.ceil(length / stride)
    group_size = math.gcd(output_length, max(1, _MIN_MATMUL_COLUMNS // features))
    shifted_kernels = [
        _pad_taps(kernel, stride * i, stride * (group_size - 1 - i)) for i in range(group_size)
    ]
    y = _cross_correlate(
        x,
        jnp.concatenate(shifted_kernels, -1),
        stride * group_size,
        _compute_same_padding(length, width, stride),
    )
    return y.reshape(batch_size, output_length, features), (x, kernel)


def _backward(stride: int, inputs: tuple, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = inputs
    return _compute_input_gradient(x, kernel, dy, stride), _compute_kernel_gradient(
        x, kernel, dy, stride
    )


def _compute_input_gradient(
    x: jax.Array, kernel: jax.Array, dy: jax.Array, stride: int
) -> jax.Array:
    """Returns the gradient with respect to `x`, given the output gradient `dy`.

    Autodiff would upsample `dy` with zeros and then multiply by those zeros. Each input sample is
    multiplied by only every stride-th tap, so one stride-1 convolution with the concatenated
    polyphase components of the kernel computes `stride` consecutive rows of the gradient.
    """
    batch_size, length, channels = x.shape
    width, _, features = kernel.shape
    left_padding, _ = _compute_same_padding(length, width, stride)
    lookahead = math.ceil(left_padding / stride)
    leading_zeros = stride * lookahead - left_padding
    phases = _pad_taps(kernel, leading_zeros, -(leading_zeros + width) % stride)
    phases = phases.reshape(-1, stride * channels, features)[::-1].mT
    dx = _cross_correlate(dy, phases, 1, (len(phases) - 1 - lookahead, lookahead))
    return dx.reshape(batch_size, -1, channels)[:, :length]


def _compute_kernel_gradient(
    x: jax.Array, kernel: jax.Array, dy: jax.Array, stride: int
) -> jax.Array:
    """Returns the cross-correlation of `x` with `dy`, summed over the batch.

    Autodiff keeps the batch axis first, which is 100 times slower inside a `scan` on a CPU.
    """

    def compute_by_autodiff(x: jax.Array, dy: jax.Array) -> jax.Array:
        return jax.linear_transpose(lambda kernel: _convolve_reference(x, kernel, stride), kernel)(
            dy
        )[0]

    def compute_with_batch_last(x: jax.Array, dy: jax.Array) -> jax.Array:
        padding = [_compute_same_padding(x.shape[1], len(kernel), stride)]
        return jax.lax.conv_general_dilated(
            x.T, dy.swapaxes(0, 1), (1,), padding, rhs_dilation=(stride,), dimension_numbers=_LAYOUT
        ).swapaxes(0, 1)[: len(kernel)]

    return jax.lax.platform_dependent(
        x, dy, cpu=compute_with_batch_last, default=compute_by_autodiff
    )


def _cross_correlate(
    x: jax.Array, kernel: jax.Array, stride: int, padding: tuple[int, int]
) -> jax.Array:
    """Returns the strided cross-correlation of `x` with `kernel`, after `padding` with zeros.

    `x` is treated as a one-row image, because XLA's fastest CPU library handles only 2-D inputs.
    """
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x[:, None], kernel[None], (1, stride), ((0, 0), padding), dimension_numbers=layout
    ).squeeze(1)


def _compute_same_padding(length: int, width: int, stride: int) -> tuple[int, int]:
    return jax.lax.padtype_to_pads((length,), (width,), (stride,), "SAME")[0]


def _pad_taps(kernel: jax.Array, before: int, after: int) -> jax.Array:
    return jnp.pad(kernel, ((before, after), (0, 0), (0, 0)))
