"""The signals in a recording of any length, found window by window in constant memory."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from radjax.detection.rules.detection import Detection
from radjax.detection.rules.search import search
from radjax.detection.window import BlockBuffer
from radjax.dsp.box import Box

WINDOW = 2**20  # Samples that are searched at once.
STREAM_WINDOW = 2**18  # A stream's results wait for no more than these.
STREAM_INTERVAL = 2**22
_LEAD = 2**12  # Samples before a signal, from which a window can tell its edge.
_GUARD = 2**15  # What ends this close to a window's end may go on, as a packet does after a pause.
_SAME_BAND = 1 / 256  # Cycles a sample by which two windows may differ about a signal's band.


def detect(blocks: Iterable[np.ndarray], *, is_stream: bool = False) -> Iterator[Detection]:
    """Yields the signals in a recording's blocks, each once its end has been seen.

    A stream has shorter windows, and what goes on in it is yielded every `STREAM_INTERVAL` samples.
    """
    size, longest = (STREAM_WINDOW, STREAM_INTERVAL) if is_stream else (WINDOW, math.inf)
    start, settled = 0, 0
    ongoing: list[Detection] = []  # They began before this window, and had not ended in the last.
    reported: list[Box] = []  # They have been yielded, and reach into this window.
    with ThreadPoolExecutor(2) as threads:
        searches = _Searches(BlockBuffer(blocks), size, threads, reads_ahead=not is_stream)
        while True:
            found, is_last = searches.at(start)
            found = [each for each in found if _is_new(each.box, reported, settled)]
            found = sorted(_continued(ongoing, found, longest), key=lambda each: each.box)
            if is_last:
                yield from found
                return

            settled = start + size - _GUARD
            ended = [each for each in found if each.box.stop <= settled]
            yield from ended
            # The next window takes in the whole of what has not ended, if that lets it move on.
            unfinished = [each for each in found if each.box.stop > settled]
            starts = [each.box.start for each in unfinished if each.box.start > start + size // 2]
            start = min([settled - _GUARD, *(each - _LEAD for each in starts)])
            ongoing = [each for each in unfinished if each.box.start < start]
            reported = [each.box for each in ended if each.box.stop > start]


class _Searches:
    """Searches a window, and meanwhile the one that usually follows it on another core."""

    def __init__(self, held: BlockBuffer, size: int, threads: Executor, reads_ahead: bool) -> None:
        self._held, self._size, self._threads = held, size, threads
        self._step = (size - 2 * _GUARD) * reads_ahead
        self._begun: dict[int, Future[list[Detection]]] = {}

    def at(self, start: int) -> tuple[list[Detection], bool]:
        """Gives the signals in the window from `start`, and whether it is the last."""
        samples = self._held.read(start, start + self._step + self._size + 1)
        is_last = len(samples) <= self._size
        if is_last and start not in self._begun:
            return [each.delayed(start) for each in search(samples)], True
        own = self._begun.get(start) or self._threads.submit(search, samples[: self._size])
        if self._step and not is_last:
            following = samples[self._step : self._step + self._size]
            self._begun = {start + self._step: self._threads.submit(search, following)}
        return [each.delayed(start) for each in own.result()], is_last


def _is_new(box: Box, reported: list[Box], settled: int) -> bool:
    if box.stop < settled - _GUARD // 2:
        return False
    return box.start > settled or not any(2 * _shared(box, old) > box.length for old in reported)


def _continued(ongoing: list[Detection], found: list[Detection], longest: float) -> list[Detection]:
    """Joins each ongoing signal to what has been found in its place."""
    joined = []
    for old in ongoing:
        parts = [each for each in found if _shared(old.box, each.box) > 0]
        found = [each for each in found if _shared(old.box, each.box) <= 0]
        new = max(parts, key=lambda each: each.box.stop, default=old)
        if new.box.stop <= old.box.stop:
            joined.append(old)
        elif old.box.length >= longest and new.box.stop > old.box.stop + _GUARD:
            rest = new.box._replace(start=old.box.stop, length=new.box.stop - old.box.stop)
            joined += [old, replace(new, box=rest, samples=new.samples[-rest.length :])]
        else:  # A carrier that has gained sidebands is better shown by its later samples.
            is_modulated = old.box.bandwidth < _SAME_BAND < new.box.bandwidth
            joined.append(replace(new if is_modulated else old, box=old.box.around(new.box)))
    return joined + found


def _shared(one: Box, other: Box) -> int:
    """The samples during which two boxes lie in the same band."""
    return (one.band_gap(other) < _SAME_BAND) * one.overlap(other)
