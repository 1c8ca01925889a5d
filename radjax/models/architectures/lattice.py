"""A detector over a lattice of time and frequency resolutions.

Node (i, j) is a grid of tokens that are 256 * 8**i samples long and 1 / (4 * 8**j) of the band
wide. A node with i == j reads a spectrogram. Every other node merges the node with shorter tokens
and the node with narrower ones, so each shape of signal has a grid on which it spans a few tokens:

    token width       1/4      1/32     1/256     1/2048
    256 samples       FFT 32
    2,048             merged   FFT 256
    16,384            merged   merged   FFT 2048
    131,072           merged   merged   merged    FFT 16384
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.frontends.spectrogram_pyramid import FFT_SIZES, TOKEN_SIZE, PyramidFeatures
from radjax.registry import models

_LEVELS = len(FFT_SIZES)
_NODES = [(j + depth, j) for depth in range(_LEVELS) for j in range(_LEVELS - depth)]
_TIME, _FREQUENCY = 1, 2  # axes of a grid
_SHORT_CELLS = 2  # predictions for each of the shortest tokens, which may hold two pulses
_INITIAL_LOGIT = -6.0


@models.register("lattice")
class Lattice(nn.Module):
    """Returns a grid `[batch, time, frequency, outputs]` for each node. Output 0 is a logit.

    Attributes:
      widths: the channel count of a node at each depth, i - j.
      blocks: the residual convolutions at each depth, on the upward and on the downward pass.
    """

    outputs: int
    widths: tuple[int, ...] = (16, 64, 96, 96)
    blocks: tuple[int, ...] = (1, 1, 2, 1)
    dtype: str = "float32"

    @nn.compact
    def __call__(self, features: PyramidFeatures, train: bool = False) -> dict[str, list]:
        require(
            len(self.widths) == len(self.blocks) == _LEVELS,
            f"model.widths and model.blocks need {_LEVELS} values each, "
            f"got {self.widths} and {self.blocks}",
        )
        statistics = nn.relu(self._apply_dense(features.statistics, 64, "statistics"))[
            :, None, None
        ]
        grids: dict[tuple[int, int], jax.Array] = {}
        for i, j in _NODES:
            width = self.widths[i - j]
            if i == j:
                x = self._apply_dense(features.textures[i], width, f"texture{i}", 0.7)
                x += self._apply_dense(features.levels[i], width, f"level{i}", 0.5)
            else:
                shorter = _merge_tokens(grids[i - 1, j], _TIME)
                narrower = _merge_tokens(grids[i, j + 1], _FREQUENCY)
                x = self._apply_dense(nn.relu(shorter), width, f"merge{i}{j}_0")
                x += self._apply_dense(nn.relu(narrower), width, f"merge{i}{j}_1")
                x = nn.RMSNorm(dtype=self.dtype, name=f"norm{i}{j}")(x)
                x += self._apply_dense(statistics, width, f"statistics{i}{j}", 0.1)
            grids[i, j] = self._refine_grid(x, i - j, f"up{i}{j}")

        predictions = {}
        for i, j in reversed(_NODES):
            x, width = grids[i, j], self.widths[i - j]
            for parent, axis in (((i + 1, j), _TIME), ((i, j - 1), _FREQUENCY)):
                if parent in grids:
                    name = f"split{i}{j}_{axis}"
                    context = self._apply_dense(
                        nn.relu(grids[parent]), TOKEN_SIZE * width, name, 0.2
                    )
                    x += _split_tokens(context, axis, TOKEN_SIZE)
            grids[i, j] = x = self._refine_grid(x, i - j, f"down{i}{j}")
            hidden = nn.relu(self._apply_dense(x, 2 * width, f"hidden{i}{j}"))
            cells = _SHORT_CELLS if i == 0 else 1
            y = self._apply_dense(hidden, cells * self.outputs, f"head{i}{j}", 0.01, "float32")
            predictions[i, j] = _split_tokens(y, _TIME, cells)
        bias = jnp.zeros(self.outputs).at[0].set(_INITIAL_LOGIT)
        return {"grids": [predictions[node] + bias for node in _NODES]}

    def _apply_dense(
        self, x: jax.Array, width: int, name: str, variance: float = 1.0, dtype: str | None = None
    ) -> jax.Array:
        initializer = nn.initializers.variance_scaling(variance, "fan_in", "normal")
        return nn.Dense(width, dtype=dtype or self.dtype, kernel_init=initializer, name=name)(x)

    def _refine_grid(self, x: jax.Array, depth: int, name: str) -> jax.Array:
        """Adds row and column context, except at depth 0, and then residual convolutions."""
        width = x.shape[-1]
        if depth:
            x += self._apply_dense(x.mean(_TIME, keepdims=True), width, f"{name}_column", 0.1)
            x += self._apply_dense(x.max(_FREQUENCY, keepdims=True), width, f"{name}_row", 0.05)
        initializer = nn.initializers.variance_scaling(0.4, "fan_in", "normal")
        for index in range(self.blocks[depth]):
            convolution = nn.Conv(
                width, (3, 3), dtype=self.dtype, kernel_init=initializer, name=f"{name}_{index}"
            )
            x += convolution(nn.relu(x))
        return x


def _merge_tokens(x: jax.Array, axis: int) -> jax.Array:
    """Concatenates the channels of each 8 consecutive tokens along `axis`."""
    batch, rows, columns, _ = x.shape
    if axis == _FREQUENCY:
        return x.reshape(batch, rows, columns // TOKEN_SIZE, -1)
    grouped = x.reshape(batch, rows // TOKEN_SIZE, TOKEN_SIZE, columns, -1)
    return grouped.swapaxes(2, 3).reshape(batch, rows // TOKEN_SIZE, columns, -1)


def _split_tokens(x: jax.Array, axis: int, count: int) -> jax.Array:
    """Divides each token's channels among `count` consecutive tokens along `axis`."""
    batch, rows, columns, _ = x.shape
    if axis == _FREQUENCY:
        return x.reshape(batch, rows, columns * count, -1)
    grouped = x.reshape(batch, rows, columns, count, -1)
    return grouped.swapaxes(2, 3).reshape(batch, rows * count, columns, -1)
