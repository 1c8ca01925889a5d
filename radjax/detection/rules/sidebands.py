"""A carrier and its sidebands, which are one signal though only the sidebands come and go."""

from collections.abc import Sequence

import numpy as np

from radjax.detection.rules.detection import LONGEST_PULSE
from radjax.detection.rules.joining import Signal
from radjax.detection.rules.region import TONE_BINS
from radjax.dsp.band import OCCUPIED_POWER_FRACTION
from radjax.dsp.box import Box
from radjax.dsp.sidebands import (
    Sidebands,
    compute_carrier_spectra,
    compute_symmetric_fraction,
    find_sidebands,
)
from radjax.dsp.spectra import wrap_frequency

_FRAME, _FEWEST_FRAMES = 1024, 8
_SHORT_FRAME = 256  # For a part, which may be one period of a voice.
_MIRRORED = 0.25  # Of the power in a sideband's box, of which the rest is noise.
_BEYOND = 3  # A part may lie so many times as far out as most of the sidebands, as a hiss does.
_SENDER = 0.1  # Of the carrier's power. A line among its sidebands is seldom so strong.
_HARMLESS, _CLEARANCE = 0.03, 0.7  # Of that power, and of the distance to a stronger neighbour.
_LOUDEST = 3.0  # Of the carrier's power. FM's sidebands take all of it, and AM's have under half.
_DRAINED, _OFTEN = 0.4, 0.15  # Of that power, to which FM lowers it for that share of the time.


def with_sidebands(
    signals: Sequence[Signal], carriers: Sequence[Signal], samples: np.ndarray, bin: float
) -> list[Signal]:
    """Joins each lasting carrier to the `signals` that are its sidebands, and widens it to them.

    Args:
      carriers: those that are not among the `signals`, since they have been subtracted.
      samples: as they were recorded, with those carriers.
      bin: the resolution of the signals' bands.
    """
    # A radar's codes have sidebands too, but no speaker's pauses.
    lines = [
        each
        for each in (*signals, *carriers)
        if each.box.length > (_FEWEST_FRAMES * _FRAME if each.is_steady else LONGEST_PULSE)
        and each.box.bandwidth <= 1.5 * TONE_BINS * bin
    ]
    rest, widened = list(signals), list[Signal]()
    for line in sorted(lines, key=lambda line: -line.power):
        if any(e.box.holds(line.box.centre) and e.box.overlap(line.box) > 0 for e in widened):
            continue
        others = [each for each in rest if each != line and each.box.overlap(line.box) > 0]
        senders = [
            each
            for each in lines
            if each.power > _SENDER * line.power and each.box.band_gap(line.box) > TONE_BINS * bin
        ]
        parts, sidebands = _parts(line, others, senders, samples)
        neighbours = [each for each in others if each not in parts]
        if any(each.is_steady and each.box.holds(line.box.centre) for each in neighbours):
            continue  # It is a tone of that signal.
        centre = line.box.centre
        reach = max(
            [
                sidebands.find_occupied_offset(OCCUPIED_POWER_FRACTION),
                *(_offsets(each.box, centre)[1] for each in parts),
            ]
        )
        # The band stops short of its neighbours, so that each can be filtered from the other.
        gaps = [_offsets(e.box, centre)[0] for e in neighbours if e.power > _HARMLESS * line.power]
        width = min([2 * reach, 1, *(_CLEARANCE * 2 * gap for gap in gaps if gap > 2 * bin)])
        if parts or width > line.box.bandwidth:
            # A subtracted carrier's own power is added later, to whatever signal holds it.
            own = 0 if line in carriers else line.power
            power = own + line.power * float(sidebands.relative_powers.sum()) or max(
                p.power for p in parts
            )
            rest = [each for each in rest if each not in (line, *parts)]
            box = line.box._replace(bandwidth=max(width, line.box.bandwidth))
            widened.append(line._replace(box=box, power=power))
    return rest + widened


def _parts(
    line: Signal, others: Sequence[Signal], senders: Sequence[Signal], samples: np.ndarray
) -> tuple[list[Signal], Sidebands]:
    """Those of the others that are a line's sidebands, and its sidebands over all of its time."""
    box = line.box
    starts, spectra = compute_carrier_spectra(samples[box.start : box.stop], box.centre, _FRAME)
    sidebands, level = find_sidebands(spectra), abs(spectra[:, 0]) ** 2
    reach = _BEYOND * sidebands.find_occupied_offset(OCCUPIED_POWER_FRACTION)
    return [
        each
        for each in others
        if each.power < _LOUDEST * line.power
        and 2 * box.overlap(each.box) > each.box.length
        and not any(each.box.holds(sender.box.centre) for sender in senders)  # Two channels in one.
        and (
            _drains(each.box, box, box.start + starts, level)
            or _is_mirrored(each.box, box.centre, reach, samples)
        )
    ], sidebands


def _offsets(box: Box, carrier: float) -> tuple[float, float]:
    """The least and the greatest distance of a box's frequencies from a carrier."""
    distance = abs(wrap_frequency(box.centre - carrier))
    return max(0, distance - box.bandwidth / 2), distance + box.bandwidth / 2


def _is_mirrored(box: Box, carrier: float, reach: float, samples: np.ndarray) -> bool:
    """Whether it comes within `reach` of the carrier, and has its twin on the other side."""
    low, high = _offsets(box, carrier)
    if low >= reach:
        return False
    start = max(0, min(box.start, len(samples) - _SHORT_FRAME))
    own = samples[start : start + max(box.length, _SHORT_FRAME)]
    size = _FRAME if len(own) > _FEWEST_FRAMES * _FRAME else _SHORT_FRAME
    return (
        compute_symmetric_fraction(compute_carrier_spectra(own, carrier, size)[1], low, high)
        > _MIRRORED
    )


def _drains(box: Box, line: Box, starts: np.ndarray, level: np.ndarray) -> bool:
    """Whether it is centred on the line and takes its power, which has that `level` in frames."""
    if abs(wrap_frequency(box.centre - line.centre)) >= box.bandwidth / 4:
        return False
    is_during = (box.start < starts + _FRAME // 2) & (starts + _FRAME // 2 < box.stop)
    is_low = level[is_during] < _DRAINED * np.quantile(level, 0.75)
    return bool(is_low.sum() > _OFTEN * len(is_low))
