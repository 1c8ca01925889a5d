"""Detections that a stronger one explains: its sidelobes, splatter, harmonics and image.

`products` drops most of these on the spectrogram. Here the edges and powers are exact.
"""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from radjax.detection.rules.cut import select
from radjax.detection.rules.detection import LONGEST_PULSE, Detection
from radjax.dsp.box import Box
from radjax.dsp.spectra import compute_analytic_spectrum, wrap_frequency

_IMAGE = 0.03  # Of a signal's power: the most that IQ imbalance mirrors, or a far sidelobe holds.
_LEAKAGE = 1e-4  # Of a signal's power, which may show about 0 Hz once the offset is subtracted.
_SKIRT = 0.3  # Of a signal's power, which may show right beside its band. That falls by 15 dB
_SKIRT_WIDTH, _SKIRT_ORDER = 0.25, 5  # in a quarter of its bandwidth, and 30 in three quarters.
_PEAK = 512  # Samples. FM's peaks of deviation are briefer, and have only a rough band.
_DURING = 0.9  # Of a product's time.
_SWAMPED = 0.02  # Of the energy in a box.
_KEYING = 2**14  # Samples in which two signals are compared,
_LEAST_DUTY = 0.1  # the least share of them in which a packet is on, and off,
_WHILE_OFF = 0.3  # and the most of its power that a product keeps while the packet is off.
_SIDEBAND_REACH = 3  # Bandwidths from a long signal, within which its sidebands are sought.
_SPUR = 1e-3  # In a capture of a pulse, what lies this far below it may be its echo or a spur.
_NEAR = 128  # Samples from a pulse, within which its leakage and echoes lie.


def without_spurious(detections: Sequence[Detection], length: int, bin: float) -> list[Detection]:
    """Gives the detections in `length` samples that no stronger one explains.

    `bin` is the resolution of their bands, in cycles a sample.
    """
    lasting = [each for each in detections if 2 * each.box.length > length]
    explained: set[int] = set()
    running: list[Detection] = []
    for each in sorted(detections, key=lambda each: each.box):
        running = [other for other in running if other.box.stop > each.box.start]
        for pair in ((other, each) for other in running):
            weak, strong = sorted(pair, key=lambda one: one.power or 0)
            if id(weak) not in explained and (
                _is_in_skirt(weak, strong, length, bin)
                or _is_mirrored(weak, strong, lasting, bin)
                or _is_swamped(weak, strong, bin)
                or _is_keyed_with(weak, strong)
                or _steadies(weak, strong)
            ):
                explained.add(id(weak))
        running.append(each)
    return [each for each in detections if id(each) not in explained]


def without_faint(found: Sequence[Detection], length: int, end: int) -> list[Detection]:
    """Gives the detections in a short capture, less the faint ones that may be the receiver's.

    Those touch the strongest signal, or come within `end` samples of an end of the capture.
    """
    main = max(found, key=lambda each: each.power or 0)
    near = Box(main.box.start - _NEAR, main.box.length + 2 * _NEAR)
    return [
        each
        for each in found
        if _share(each, main) > _SPUR
        or (end < each.box.start and each.box.stop < length - end and near.overlap(each.box) <= 0)
    ]


def _share(weak: Detection, strong: Detection) -> float:
    return (weak.power or 0) / (strong.power or 1)


def _is_subtracted(detection: Detection, bin: float) -> bool:
    """Whether it is a steady carrier, which the other signals' samples are free of."""
    return detection.box.bandwidth < bin / 2


def _is_in_skirt(weak: Detection, strong: Detection, length: int, bin: float) -> bool:
    if _is_subtracted(strong, bin) and weak.box.length < _DURING * length:
        return False
    # The skirt of a burst that fills most of the samples is taken for a steady signal.
    least = 1 / 2 if weak.box.length == length else _DURING
    slack = 2 * bin * (weak.box.length < _PEAK)
    gap = max(0, weak.box.band_gap(strong.box) - slack) / strong.box.bandwidth
    is_during = weak.box.overlap(strong.box) >= least * weak.box.length
    is_narrower = weak.box.bandwidth < 2 * (
        strong.box.bandwidth + bin
    )  # and no pulse across a tone
    return (
        is_during
        and is_narrower
        and _share(weak, strong) < _SKIRT / (1 + gap / _SKIRT_WIDTH) ** _SKIRT_ORDER
    )


def _is_swamped(weak: Detection, strong: Detection, bin: float) -> bool:
    """Its box holds so much more of the other that it would be measured and named as that."""
    energy = _share(weak, strong) * weak.box.length / weak.box.overlap(strong.box)
    return (
        weak.box.holds(strong.box.centre) and not _is_subtracted(strong, bin) and energy < _SWAMPED
    )


def _is_keyed_with(weak: Detection, strong: Detection) -> bool:
    """It goes on and off with a packet's pulses, as their harmonics do."""
    if _share(weak, strong) > _IMAGE or weak.box.overlap(strong.box) < _DURING * weak.box.length:
        return False
    start, margin = weak.box.start - strong.box.start, min(weak.box.length, _KEYING // 4)
    samples = strong.samples[max(0, start - margin) : start + weak.box.length + margin][:_KEYING]
    own, other = (abs(select(samples, each.box.band)[0]) ** 2 for each in (weak, strong))
    other = np.interp(np.arange(len(own)) / len(own), np.arange(len(other)) / len(other), other)
    is_on, is_off = other > other.max() / 4, other < other.max() / 30
    if min(is_on.mean(), is_off.mean()) < _LEAST_DUTY:
        return False
    return bool(own[is_off].mean() < _WHILE_OFF * own[is_on].mean())


def _steadies(weak: Detection, strong: Detection) -> bool:
    """Its own sideband steadies the envelope of FM or PSK, and a stranger disturbs it."""
    own, whole = weak.box, strong.box
    is_during = own.overlap(whole) >= _DURING * own.length
    is_beside = 0 < own.band_gap(whole) < _SIDEBAND_REACH * whole.bandwidth
    if not (whole.length > LONGEST_PULSE and is_during and is_beside and own.length > _PEAK):
        return False
    middle = own.start + own.length // 2 - whole.start
    half = min(own.length, _KEYING) // 2
    spectrum = compute_analytic_spectrum(strong.samples[max(0, middle - half) : middle + half])
    frequency = scipy.fft.fftfreq(len(spectrum))
    distance, aside = (abs(wrap_frequency(frequency - box.centre)) for box in (whole, own))
    reach = distance <= abs(wrap_frequency(own.centre - whole.centre)) + own.bandwidth / 2
    bands = reach & (aside > own.bandwidth / 2), reach
    without, both = (abs(scipy.fft.ifft(spectrum * band)) ** 2 for band in bands)
    return bool(both.var() < without.var())


def _is_mirrored(
    weak: Detection, strong: Detection, lasting: Sequence[Detection], bin: float
) -> bool:
    """Lasting signals have no edges by which to tell their products, but those are symmetric."""
    share = _share(weak, strong)
    is_as_long = abs(weak.box.length - strong.box.length) <= strong.box.length / 10
    if share > _IMAGE or not is_as_long or not any(each is strong for each in lasting):
        return False
    is_image = abs(weak.box.centre + strong.box.centre) < strong.box.bandwidth / 4 + bin
    is_leakage = share < _LEAKAGE and abs(weak.box.centre) < weak.box.bandwidth / 2 + bin
    # Sidelobes come in pairs of like power, one on each side.
    is_sidelobe = any(
        abs(wrap_frequency(weak.box.centre + other.box.centre - 2 * strong.box.centre)) < 2 * bin
        and 1 / 2 < _share(other, weak) < 2
        for other in lasting
    )
    return is_image or is_leakage or is_sidelobe
