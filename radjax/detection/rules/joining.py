"""Pieces of one signal, which show as such once their edges are known to the sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radjax.detection.rules.carriers import Carrier
from radjax.detection.rules.packets import is_packet, trains
from radjax.detection.rules.pulses import MIN_GAP
from radjax.detection.rules.region import COMPONENT_RATIO, TONE_BINS
from radjax.dsp.box import Box

_OVERLAP = 0.04  # Of the shorter of two pieces. Less may be an error of their edges.
_LENGTH_RATIO = 4  # Beyond this, the shorter may be a pulse that crosses the longer.
_CROSSING = 2  # Such a pulse has so many times the other's power.
_TAIL = 0.01  # The least share of a pulse's power that a taper or gain control leaves it.
_LONGEST_CLICK = 512  # Samples, as a spectrogram spreads it.


class Signal(NamedTuple):
    """A box, the power in it while the signal is on, and the density of the noise under it."""

    box: Box
    power: float
    noise: float
    is_steady: bool = False


def joined(pieces: Sequence[Signal], carriers: Sequence[Carrier], bin: float) -> list[Signal]:
    """Joins the pieces that overlap or abut in one band. `bin` is the resolution of their bands."""
    ended: list[Signal] = []
    running: list[Signal] = []
    for piece in sorted(pieces, key=lambda piece: piece.box):
        is_over = [piece.box.start - e.box.stop > MIN_GAP * e.box.length for e in running]
        ended += [each for each, over in zip(running, is_over, strict=True) if over]
        running = [each for each, over in zip(running, is_over, strict=True) if not over]
        while other := next((e for e in running if _are_one(e, piece, carriers, bin)), None):
            running.remove(other)
            piece = _as_one(other, piece)
        running.append(piece)
    return ended + running


def as_packets(pulses: Sequence[Signal], samples: np.ndarray) -> list[Signal]:
    """Joins the pulses of each packet of on-off keying."""
    signals = []
    for indices in trains([each.box for each in pulses], [each.power for each in pulses]):
        train = [pulses[i] for i in indices]
        if is_packet([each.box for each in train], samples):
            band = np.median([each.box[2:] for each in train], axis=0).tolist()
            start, stop = train[0].box.start, train[-1].box.stop
            train = [train[len(train) // 2]._replace(box=Box(start, stop - start, *band))]
        signals += train
    return signals


def _are_one(one: Signal, other: Signal, carriers: Sequence[Carrier], bin: float) -> bool:
    short, long = sorted([one, other], key=lambda each: each.box.length)
    overlap = short.box.overlap(long.box) / short.box.length
    shares_band = one.box.band_gap(other.box) < 0
    if -MIN_GAP < overlap <= _OVERLAP:  # A null of the signal's own modulation has parted them.
        is_alike = 1 / _CROSSING < short.power / long.power < _CROSSING
        return is_alike and long.box.holds(short.box.centre) and short.box.holds(long.box.centre)
    if long.box.length > _LENGTH_RATIO * short.box.length:
        return shares_band and overlap > _OVERLAP and short.power < _CROSSING * long.power
    # Subtracting a carrier leaves a notch in a signal that crosses it.
    is_notched = any(
        all(each.box.holds(carrier.frequency, TONE_BINS * bin) for each in (one, other))
        for carrier in carriers
    )
    return overlap > _OVERLAP and (shares_band or is_notched)


def _as_one(one: Signal, other: Signal) -> Signal:
    """A much weaker piece is a click, and adds nothing, unless it lasts as a taper does."""
    minor, main = sorted([one, other], key=lambda each: each.power * each.box.length)
    lasts = minor.box.length > min(2 * main.box.length, _LONGEST_CLICK)
    is_part = minor.power > main.power * (_TAIL if lasts else 1 / COMPONENT_RATIO)
    return main._replace(box=main.box.around(minor.box)) if is_part else main
