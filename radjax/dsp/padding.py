"""Adds and removes the padding that extends a pulse to the width of its row."""

from collections.abc import Sequence

import numpy as np

# Fewer leading zeros are not treated as padding, because a quantised pulse may begin with them.
MIN_LEADING_ZEROS = 8


def find_unpadded_span(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the start and stop indices `[...]` of the unpadded part of `rows` `[..., samples]`.

    Padding is any trailing zeros, and `MIN_LEADING_ZEROS` or more leading zeros. For a row of
    zeros, both indices are 0.
    """
    is_nonzero = rows != 0
    start, stop = is_nonzero.argmax(-1), rows.shape[-1] - is_nonzero[..., ::-1].argmax(-1)
    return start * (start >= MIN_LEADING_ZEROS), stop * is_nonzero.any(-1)


def strip_padding(pulse: np.ndarray) -> tuple[int, np.ndarray]:
    """Returns the start index of a 1-D `pulse`, and its samples without the padding."""
    if not len(pulse) or (pulse[0] and pulse[-1]):
        return 0, pulse
    start, stop = find_unpadded_span(pulse)
    return int(start), pulse[start:stop]


def stack_zero_padded(
    pulses: Sequence[np.ndarray], width: int, dtype: type
) -> tuple[np.ndarray, np.ndarray]:
    """Returns 1-D `pulses` as zero-padded rows `[n, width]` of `dtype`, and their lengths `[n]`.

    This is the padding of equation 20 in the radar paper.
    """
    signal: np.ndarray = np.empty((len(pulses), width), dtype)
    # A value that overflows `dtype` becomes infinite, which the caller can detect.
    with np.errstate(over="ignore"):
        for row, pulse in zip(signal, pulses, strict=True):
            row[: len(pulse)], row[len(pulse) :] = pulse, 0
    return signal, np.array([len(pulse) for pulse in pulses], np.int32)


def mirror_to_length(pulse: np.ndarray, length: int) -> np.ndarray:
    """Returns a 1-D `pulse` extended to at least `length` samples by reflecting its end."""
    if (missing_count := length - len(pulse)) <= 0:
        return pulse
    reflection = np.pad(pulse, (0, missing_count), "reflect")[-missing_count:]
    if np.iscomplexobj(pulse):  # Time reversal negates frequencies, and conjugation restores them.
        reflection = reflection.conj() * np.exp(2j * np.angle(pulse[-1]))
    return np.concatenate([pulse, reflection])
