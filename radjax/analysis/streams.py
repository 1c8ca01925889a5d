"""Ending a stream of blocks on request or at an error, and keeping its recent samples."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from queue import Empty, Full, Queue
from typing import NamedTuple

import numpy as np

from radjax.errors import InputError

_POLL_INTERVAL_S = 0.1
_MAX_QUEUED_BLOCKS = 4


def iterate_until(
    blocks: Iterable[np.ndarray], stop_event: threading.Event
) -> Iterator[np.ndarray]:
    """Yields `blocks` until `stop_event` is set, even if the stream has stalled within a read."""
    queue: Queue[np.ndarray | Exception | None] = Queue(_MAX_QUEUED_BLOCKS)
    closed_event = threading.Event()

    def enqueue_item(item: np.ndarray | Exception | None) -> bool:
        while not closed_event.is_set():
            with suppress(Full):
                queue.put(item, timeout=_POLL_INTERVAL_S)
                return True
        return False

    def read_blocks() -> None:
        try:
            if all(map(enqueue_item, blocks)):
                enqueue_item(None)
        except Exception as error:
            enqueue_item(error)

    threading.Thread(target=read_blocks, daemon=True).start()
    try:
        remaining_count = math.inf  # After the stop, only the blocks that are queued remain.
        while remaining_count > 0:
            if stop_event.is_set():
                remaining_count = min(remaining_count, queue.qsize()) - 1
            try:
                item = queue.get(timeout=_POLL_INTERVAL_S)
            except Empty:
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        closed_event.set()


def iterate_until_error(
    blocks: Iterable[np.ndarray], errors: list[InputError]
) -> Iterator[np.ndarray]:
    """Yields `blocks`. An error after the first ends them, and is appended to `errors`."""
    blocks = iter(blocks)
    yield from islice(blocks, 1)
    try:
        yield from blocks
    except InputError as error:
        errors.append(error)


class RecordedBlocks(NamedTuple):
    """Consecutive `blocks` that begin at sample `start` of a recording."""

    start: int
    blocks: list[np.ndarray]


class SampleHistory:
    """Keeps at least the last `length` samples of a stream."""

    def __init__(self, length: float) -> None:
        self._length = length
        self._blocks: deque[tuple[int, np.ndarray]] = deque()

    def observe_blocks(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Stores each block, and then yields it unchanged."""
        position = 0
        for block in blocks:
            while len(self._blocks) > 1 and self._blocks[1][0] < position - self._length:
                self._blocks.popleft()
            self._blocks.append((position, block))
            position += len(block)
            yield block

    def get_blocks(self, start: int, stop: int) -> RecordedBlocks:
        """Returns the stored blocks that overlap the samples from `start` to `stop`."""
        selected = [(i, block) for i, block in self._blocks if start - len(block) < i < stop]
        return RecordedBlocks(selected[0][0] if selected else start, [each for _, each in selected])
