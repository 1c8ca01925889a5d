"""Constellations of linear modulations. The points are not normalised to unit power."""

import numpy as np

Points = tuple[complex, ...]


def make_psk_points(count: int) -> Points:
    """Returns `count` evenly spaced points on the unit circle."""
    return tuple(np.exp(2j * np.pi * np.arange(count) / count))


def make_rectangular_points(column_count: int, row_count: int) -> Points:
    """Returns a rectangular grid of points, centred on 0 and with a spacing of 2."""
    return tuple(
        complex(i, q)
        for i in range(1 - column_count, column_count, 2)
        for q in range(1 - row_count, row_count, 2)
    )


def make_cross_points(side_length: int) -> Points:
    """Returns a cross-QAM constellation, such as 32 points for a `side_length` of 6.

    It is a square grid from which a square of `side_length / 6` points per side is removed at each
    corner.
    """
    corner_threshold = 2 * side_length / 3
    return tuple(
        point
        for point in make_rectangular_points(side_length, side_length)
        if min(abs(point.real), abs(point.imag)) < corner_threshold
    )


def make_apsk_points(counts: tuple[int, ...], radii: tuple[float, ...]) -> Points:
    """Returns concentric rings, of which ring i has `counts[i]` points at the radius `radii[i]`.

    Each ring is rotated by half of its angular spacing.
    """
    return tuple(
        radius * point * np.exp(1j * np.pi / count)
        for count, radius in zip(counts, radii, strict=True)
        for point in make_psk_points(count)
    )
