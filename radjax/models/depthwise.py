"""Depthwise 2-D convolution as a sum of shifted products, much faster on a CPU than XLA's."""

from functools import partial, reduce

import jax
import jax.numpy as jnp

from radjax import devices
from radjax.models.custom_gradient import apply_with_custom_gradient


def convolve_depthwise(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Returns the depthwise convolution of `x` with `kernel`, with "same" padding.

    `x` is `[batch, rows, columns, channels]` and `kernel` is `[size, size, 1, channels]`. The
    result is `[batch, ceil(rows / stride), ceil(columns / stride), channels]`.
    """
    if not devices.is_on_accelerator():
        taps = kernel[:, :, 0]
        return apply_with_custom_gradient(
            partial(_forward, stride), partial(_backward, stride), x, taps
        )
    layout, group_count = ("NHWC", "HWIO", "NHWC"), x.shape[-1]
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        "SAME",
        dimension_numbers=layout,
        feature_group_count=group_count,
    )


def extract_patches(x: jax.Array, kernel_size: int, stride: int) -> jax.Array:
    """Returns the input patch of each output position of a convolution with "same" padding.

    `x` is `[batch, rows, columns, channels]`. The pixels of each patch are concatenated in
    row-major order along the last axis, which has length `kernel_size**2 * channels`.
    """
    return jnp.concatenate(
        _slice_per_tap(_pad_same(x, kernel_size, stride), kernel_size, stride), -1
    )


def _forward(stride: int, x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple]:
    padded = _pad_same(x, len(kernel), stride)
    return _cross_correlate(padded, kernel, stride), (x, padded, kernel)


def _backward(stride: int, residuals: tuple, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the gradients with respect to the input and the kernel.

    The input gradient is `dy`, upsampled by `stride` and correlated with the reversed kernel.
    """
    x, padded, kernel = residuals
    kernel_size, dy_padding = len(kernel), []
    for (before, _), input_length, output_length in zip(
        _compute_same_padding(x, kernel_size, stride), x.shape[1:3], dy.shape[1:3], strict=True
    ):
        dy_padding.append(
            (
                kernel_size - 1 - before,
                input_length + before - 1 - stride * (output_length - 1),
                stride - 1,
            )
        )
    dx = _cross_correlate(_pad_spatial_axes(dy, dy_padding), kernel[::-1, ::-1], 1)
    return dx, _compute_kernel_gradient(padded, dy, kernel_size, stride)


def _compute_kernel_gradient(
    padded: jax.Array, dy: jax.Array, kernel_size: int, stride: int
) -> jax.Array:
    """Returns the kernel's gradient `[kernel_size, kernel_size, channels]`.

    It accumulates one row of `dy` at a time, so the sums stay in cache and each input is read once.
    """
    batch_size, rows, columns, channels = dy.shape

    def add_row(index: jax.Array, sums: list[jax.Array]) -> list[jax.Array]:
        example, row = jnp.divmod(index, rows)
        x = jax.lax.dynamic_slice(
            padded, (example, stride * row, 0, 0), (1, kernel_size, *padded.shape[2:])
        )
        return [
            total + x[0, :, j::stride][:, :columns].astype(total.dtype) * dy[example, row]
            for j, total in enumerate(sums)
        ]

    zeros = [jnp.zeros((kernel_size, columns, channels))] * kernel_size
    return (
        jnp.stack(jax.lax.fori_loop(0, batch_size * rows, add_row, zeros), 1)
        .sum(2)
        .astype(dy.dtype)
    )


def _cross_correlate(padded: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    slices, taps = _slice_per_tap(padded, len(kernel), stride), kernel.reshape(-1, kernel.shape[-1])
    return reduce(jnp.add, (tap_input * taps[i] for i, tap_input in enumerate(slices)))


def _slice_per_tap(padded: jax.Array, kernel_size: int, stride: int) -> list[jax.Array]:
    """Returns the strided slice of `padded` that each kernel tap multiplies, in row-major order."""
    rows, columns = (length - kernel_size + 1 for length in padded.shape[1:3])
    return [
        padded[:, i : i + rows : stride, j : j + columns : stride]
        for i in range(kernel_size)
        for j in range(kernel_size)
    ]


def _pad_same(x: jax.Array, kernel_size: int, stride: int) -> jax.Array:
    return _pad_spatial_axes(
        x, [(*axis_padding, 0) for axis_padding in _compute_same_padding(x, kernel_size, stride)]
    )


def _pad_spatial_axes(x: jax.Array, padding: list[tuple[int, int, int]]) -> jax.Array:
    """Returns `x` with the (before, after, interior) zero `padding` of rows and of columns."""
    return jax.lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0), *padding, (0, 0, 0)])


def _compute_same_padding(x: jax.Array, kernel_size: int, stride: int) -> list[tuple[int, int]]:
    return jax.lax.padtype_to_pads(
        x.shape[1:3], (kernel_size, kernel_size), (stride, stride), "SAME"
    )
