"""Published radar code sequences, as NumPy arrays. Phases are in cycles.

The polyphase codes follow Pace, "Detecting and Classifying Low Probability of Intercept Radar".
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from radjax.errors import require

_BARKER = {3: "++-", 4: "++-+", 5: "+++-+", 7: "+++--+-", 11: "+++---+--+-", 13: "+++++--++-+-+"}


def make_barker_code(chip_count: int) -> np.ndarray:
    """Returns the `[chip_count]` bits of a Barker code: 0 for + and 1 for -."""
    require(
        chip_count in _BARKER, f"no Barker code has {chip_count} chips; use one of {tuple(_BARKER)}"
    )
    return np.array([int(sign == "-") for sign in _BARKER[chip_count]])


def make_frank_code(order: int) -> np.ndarray:
    """Returns the `[order**2]` phases of a Frank code, whose step j advances by j cycles."""
    j, i = np.divmod(np.arange(order**2), order)
    return i * j % order / order


def make_p1_code(order: int) -> np.ndarray:
    """Returns the `[order**2]` phases of a P1 code: a stepped sweep centred on the carrier."""
    j, i = np.divmod(np.arange(order**2), order)
    return -(order - 2 * j - 1) * (j * order + i) / (2 * order) % 1


def make_p2_code(order: int) -> np.ndarray:
    """Returns the `[order**2]` phases of a P2 code: a centred, palindromic stepped sweep."""
    require(order % 2 == 0, f"P2 has no code of order {order}; use even orders")
    j, i = np.divmod(np.arange(order**2), order)
    return -(2 * i + 1 - order) * (2 * j + 1 - order) / (4 * order) % 1


def make_p3_code(order: int) -> np.ndarray:
    """Returns the `[order**2]` phases of a P3 code: a linear sweep that starts at the carrier."""
    i = np.arange(order**2)
    return i**2 / (2 * order**2) % 1


def make_p4_code(order: int) -> np.ndarray:
    """Returns the `[order**2]` phases of a P4 code: a linear sweep centred on the carrier."""
    return (make_p3_code(order) - np.arange(order**2) / 2) % 1


@cache
def make_costas_codes(hop_count: int) -> np.ndarray:
    """Returns `[codes, hop_count]` Costas permutations of the tone indices.

    They come from the Welch construction, by adding or removing corner dots, and by symmetry.
    """
    candidates = {
        tuple(pow(root, i + shift, prime) - 1 for i in range(prime - 1))
        for prime in (5, 7, 11, 13)
        for root in range(2, prime)
        for shift in range(prime - 1)
    }
    candidates |= {(0, *(tone + 1 for tone in code)) for code in candidates}
    candidates = set(filter(_is_costas, candidates))
    for _ in range(2):  # Removing a corner dot from a Costas array leaves a Costas array.
        candidates |= {tuple(tone - 1 for tone in code[1:]) for code in candidates if code[0] == 0}
    rows = np.array(sorted(code for code in candidates if len(code) == hop_count))
    require(len(rows), f"no Costas code of {hop_count} hops is built in; use 4 to 12")
    rows = np.vstack([rows, np.argsort(rows)])
    rows = np.vstack([rows, rows[:, ::-1]])
    return np.unique(np.vstack([rows, hop_count - 1 - rows]), axis=0)


def _is_costas(code: Sequence[int]) -> bool:
    displacements = [(j - i, code[j] - code[i]) for j in range(len(code)) for i in range(j)]
    return len(set(code)) == len(code) and len(set(displacements)) == len(displacements)


def stack_codes(codes: Sequence[np.ndarray], min_width: int = 0) -> np.ndarray:
    """Returns `codes` as the rows of an array, each repeated cyclically to fill its row.

    The number of columns is the length of the longest code, or `min_width` if that is greater.
    """
    require(len(codes), "a coded waveform needs at least one code, got none; correct the config")
    return np.stack([np.resize(code, max(min_width, *map(len, codes))) for code in codes])
