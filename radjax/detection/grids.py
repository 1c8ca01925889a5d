"""Decoding a detector's output grids into boxes, and assigning true boxes to their cells.

A grid is `[batch, time, frequency, 5]`, and its cells tile the window evenly. A cell predicts a
logit, the offset of a box's centre from its own, and the log size of that box, both in cells.
Here a box is `[..., 4]`: its middle sample, centre frequency, length and bandwidth.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

CHANNELS = ("logit", "time_offset", "frequency_offset", "log_length", "log_bandwidth")
_IDEAL_SPAN = 2.8  # cells that a box spans along each axis of the grid that suits it best
_SPAN_TOLERANCE = 1.6  # octaves from `_IDEAL_SPAN` that count as no misfit
_MISFIT_MARGIN = 0.7  # octaves; a box goes to each grid whose misfit is this close to the least
_CENTRAL_FRACTION = 0.35  # of a box's size: how far from its centre a positive cell may lie
_MIN_RADIUS = 0.6  # cells, so that every box has a positive cell
_FULL_WEIGHT_CELLS = 6  # positive cells of a box, from which each weighs less
_CHUNK_SIZE = 32  # true boxes that are compared with all cells at once
_MAX_COST = 2**11  # of the distance along one axis, in sixteenths of a squared cell
_EXCLUDED_COST = 4 * _MAX_COST  # which exceeds the cost of any optional box


class Targets(NamedTuple):
    """The training target of each cell of all grids, for one window."""

    box: jax.Array  # [cells, 4]
    weight: jax.Array  # [cells]; above 0 for a positive cell
    is_negative: jax.Array  # [cells]; a cell of an optional box is neither


def compute_cell_sizes(grids: Sequence[jax.Array], window_length: int) -> np.ndarray:
    """Returns `[cells, 2]`: the length in samples and the bandwidth of each cell of all grids."""
    shapes = np.array([grid.shape[1:3] for grid in grids])
    return np.repeat(np.float32([window_length, 1] / shapes), shapes.prod(1), axis=0)


def decode_grids(grids: Sequence[jax.Array], window_length: int) -> tuple[jax.Array, jax.Array]:
    """Returns the logits `[batch, cells]` and the boxes `[batch, cells, 4]` of all grids."""
    logits, boxes = [], []
    for grid in grids:
        batch, rows, columns, _ = grid.shape
        position = jnp.stack(jnp.indices((rows, columns)), -1) + 0.5 + grid[..., 1:3]
        cell_size = np.float32([window_length / rows, 1 / columns])
        centre = position * cell_size - np.float32([0, 0.5])
        size = jnp.exp(grid[..., 3:].clip(-7, 5)) * cell_size
        logits.append(grid[..., 0].reshape(batch, -1))
        boxes.append(jnp.concatenate([centre, size], -1).reshape(batch, -1, 4))
    return jnp.concatenate(logits, 1), jnp.concatenate(boxes, 1)


def compute_intersection(first: Any, second: Any, xp: ModuleType = np) -> Any:
    """Returns the area that two arrays of boxes share, after broadcasting. `xp` is NumPy or JAX."""
    distance = abs(first[..., :2] - second[..., :2])
    overlap = (first[..., 2:] + second[..., 2:]) / 2 - distance
    extent = xp.maximum(xp.minimum(overlap, xp.minimum(first[..., 2:], second[..., 2:])), 0)
    return extent[..., 0] * extent[..., 1]


def compute_iou(first: Any, second: Any, xp: ModuleType = np) -> Any:
    """Returns the intersection over the union of two arrays of boxes, after broadcasting."""
    shared = compute_intersection(first, second, xp)
    areas = first[..., 2] * first[..., 3] + second[..., 2] * second[..., 3]
    return shared / (areas - shared + 1e-12)


def assign_targets(
    shapes: Sequence[tuple[int, int]], window_length: int, boxes: jax.Array, weights: jax.Array
) -> Targets:
    """Assigns each box to the cells near its centre, on the grids that suit its size.

    Args:
      shapes: the rows and columns of each grid.
      boxes: `[count, 4]`. An unused entry has length 0.
      weights: `[count]`, and 0 for an optional box.
    """
    cell_sizes = np.float32([window_length, 1] / np.array(shapes))
    padding = -len(boxes) % _CHUNK_SIZE
    boxes, weights = jnp.pad(boxes, ((0, padding), (0, 0))), jnp.pad(weights, (0, padding))
    spans = boxes[:, 2:].clip(1e-9) / cell_sizes[:, None]  # [grids, count, 2]
    misfit = (abs(jnp.log2(spans / _IDEAL_SPAN)) - _SPAN_TOLERANCE).clip(0).sum(-1)
    is_suited = (misfit <= misfit.min(0) + _MISFIT_MARGIN) & (boxes[:, 2] > 0)
    centres = boxes[:, :2] + np.float32([0, 0.5])

    # A cell takes the nearest box. Packing the cost and the box's index into one integer turns
    # that search into a plain minimum, which is many times faster than `argmin`.
    box_count, grid_keys = len(boxes), []
    base_key = 2 * _MAX_COST * (weights == 0) * box_count + jnp.arange(box_count)
    for shape, cell_size, span, suited in zip(shapes, cell_sizes, spans, is_suited, strict=True):
        radius = jnp.maximum(_CENTRAL_FRACTION * span, _MIN_RADIUS)
        keys = []
        for axis, count in enumerate(shape):
            distance = abs(jnp.arange(count)[:, None] + 0.5 - centres[:, axis] / cell_size[axis])
            cost = (16 * distance**2).clip(max=_MAX_COST - 1).astype(int)
            is_near = suited & (distance <= radius[:, axis])
            keys.append(jnp.where(is_near, cost, _EXCLUDED_COST) * box_count)
        grid_keys.append((keys[0] + base_key, keys[1]))

    def search_chunk(chunk: jax.Array, minima: jax.Array) -> jax.Array:
        chunk_keys = jax.tree.map(
            lambda x: jax.lax.dynamic_slice_in_dim(x, chunk * _CHUNK_SIZE, _CHUNK_SIZE, 1),
            grid_keys,
        )
        nearest = [(rows[:, None] + columns).min(-1).ravel() for rows, columns in chunk_keys]
        return jnp.minimum(minima, jnp.concatenate(nearest))

    # Most windows use few of the entries, so the search stops at the last one in use.
    used_count = ((boxes[:, 2] > 0) * jnp.arange(1, box_count + 1)).max()
    no_owner = jnp.full(np.prod(shapes, 1).sum(), _EXCLUDED_COST * box_count)
    minima = jax.lax.fori_loop(0, -(-used_count // _CHUNK_SIZE), search_chunk, no_owner)
    cost, owner = jnp.divmod(minima, box_count)
    is_owned = cost < _EXCLUDED_COST
    cell_counts = jnp.zeros(box_count).at[owner].add(is_owned)
    cell_weights = weights * (cell_counts / _FULL_WEIGHT_CELLS).clip(1) ** -0.5
    return Targets(boxes[owner], is_owned * cell_weights[owner], ~is_owned)
