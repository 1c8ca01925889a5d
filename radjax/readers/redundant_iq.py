"""Detection of real signals that are stored as IQ, with Q equal to zero or to I.

If read as IQ, each signal would be detected twice: at its frequency and at its mirror image.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from radjax.errors import require
from radjax.readers import quadrature
from radjax.readers.recording import Recording

_log = logging.getLogger(__name__)


def drop_redundant_q(source_name: str, recording: Recording) -> Recording:
    """Returns `recording` as real samples if its first block is a real passband signal.

    The conversion logs a warning that starts with `source_name`. Any other recording is returned
    with its samples unchanged.
    """
    blocks = iter(recording.source)
    first_block = next(blocks)
    source: Iterable[np.ndarray] = chain([first_block], blocks)
    # Noiseless BPSK at 0 Hz also has a redundant Q. `are_separate_real_signals` excludes it.
    if np.iscomplexobj(first_block) and _is_q_redundant(first_block):
        pairs = np.column_stack([first_block.real, first_block.real])
        if quadrature.are_duplicate_channels(pairs) and quadrature.are_separate_real_signals(pairs):
            _log.warning(f"{source_name}: Q is zero or a copy of I, so I is read as a real signal")
            source = _take_real_parts(source)
    return replace(recording, source=source)


def _is_q_redundant(block: np.ndarray) -> bool:
    return bool(np.all(block.imag == 0)) or np.array_equal(block.real, block.imag, equal_nan=True)


def _take_real_parts(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for block in blocks:
        require(
            _is_q_redundant(block),
            "Q is zero or a copy of I at the start of the recording, but not later; split the "
            "recording where Q changes",
        )
        yield np.ascontiguousarray(block.real)
