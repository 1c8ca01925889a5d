"""Reading ranges of samples from a recording whose blocks can be iterated only once."""

from collections.abc import Iterable

import numpy as np


class BlockBuffer:
    """Buffers the samples from the most recently requested `start` onwards."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self._blocks = iter(blocks)
        self._held, self._stop = np.zeros(0, np.float32), 0

    def read(self, start: int, stop: int) -> np.ndarray:
        """Returns samples `start:stop`, or fewer at the end. `start` must never decrease."""
        parts = [self._held[max(0, len(self._held) + start - self._stop) :]]
        while self._stop < stop and (block := next(self._blocks, None)) is not None:
            parts.append(block[max(0, start - self._stop) :])
            self._stop += len(block)
            parts = [part for part in parts if len(part)] or parts[-1:]
        self._held = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return self._held[: stop - start]
