"""All the signals in some samples that are in memory."""

from dataclasses import replace

import numpy as np

from radjax.detection.rules.carriers import Carrier
from radjax.detection.rules.cut import select
from radjax.detection.rules.detection import Channel, Detection
from radjax.detection.rules.grid import Grid
from radjax.detection.rules.joining import Signal, as_packets, joined
from radjax.detection.rules.pulses import find_pulses
from radjax.detection.rules.region import Region
from radjax.detection.rules.sidebands import with_sidebands
from radjax.detection.rules.spurious import without_spurious
from radjax.detection.rules.survey import Survey, survey
from radjax.dsp.box import Box

LEAST_SAMPLES = 128  # Fewer make no spectrogram.
_MARGIN = 3  # Frames beside a region in which its edges may lie.
_WEAK, _WEAK_MARGIN = 3, 768  # Below this SNR, that many samples may not have shown.
_BESIDE = 12  # Frames from a region, at which the gain is free of it.
_FLOOR_BINS = 6  # Each side of a narrow signal, since one bin's floor is rough.
_STEADY = 0.8  # Of the time. A signal that lasted less would not have been steady.
_NOISE_PEAK = 2  # Of the noise in a band, which a short stretch of it seldom exceeds.
_CLICK_SHARE = 0.07  # Of a region's longest pulse. A shorter one is a neighbour's click.
_CLICK = 64  # Samples, which no click outlasts.
_MOST_CLICKS = 16
_HARMLESS = 0.01  # A neighbour with less of a signal's power need not be filtered out.
# The most power that a signal has with its harmonics, over its own. A square wave has 1.23, and
# what adds more is the sidebands of fast keying, which must not be filtered out.
_CLIPPED = 1.4
_IMPULSE = (12, 300)  # Samples, and energy over the noise density. With less of both, it is noise.
_SHARED = 0.1  # A signal that fills this much of the samples is given a view of them, not a copy.
_LEAST_CUT = 64  # Samples that a carrier is decimated to.
_CHANNEL_SNR = 0.07  # A channel is narrowed to keep this, since a model and a measurement need it.
_PASSBAND = 0.1  # Where the floor is this far below that under a signal, the receiver's band ends.


def search(samples: np.ndarray) -> list[Detection]:
    """Gives the signals in finite 1-D samples, in the order of their starts."""
    parts = np.ascontiguousarray(samples).view(samples.real.dtype)
    scale = float(max(parts.max(initial=0), -parts.min(initial=0)))
    if len(samples) < LEAST_SAMPLES or not scale:
        return []
    kind = np.complex64 if np.iscomplexobj(samples) else np.float32

    def scaled() -> np.ndarray:
        return (parts / scale).astype(np.float32, copy=False).view(kind)

    scene = survey(scaled())
    rough = [_rough(scene, each) for each in scene.transients]
    rough += [_rough(scene, each)._replace(is_steady=True) for each in scene.steady]
    # A steady signal may own a carrier that has been subtracted, as AM does.
    recorded = scaled() if scene.carriers or any(s.box.holds(0) for s in rough) else scene.samples
    bin = 1 / scene.grid.size
    signals = as_packets(joined(_as_pulses(scene, rough), scene.carriers, bin), scene.samples)
    signals = [each for each in signals if not _is_impulse(each, scene.grid)]
    carriers = [_whole_carrier(scene, each) for each in scene.carriers]
    signals = with_sidebands(signals, carriers, recorded, bin)

    detections = []
    for (box, power, noise, is_steady), channel in zip(
        signals, _channels(scene, signals, 0), strict=True
    ):
        own = (recorded if is_steady else scene.samples)[box.start : box.stop]
        own = own.copy() if box.length < _SHARED * len(samples) else own
        held = sum(each.power for each in scene.carriers if box.holds(each.frequency))
        detections.append(
            Detection(box, own, power + is_steady * held, noise, channel, is_steady=is_steady)
        )
    for box, power, noise, _ in carriers:
        if not any(each.is_steady and each.box.holds(box.centre) for each in signals):
            channel = box._replace(bandwidth=max(2 * bin, _LEAST_CUT / len(samples))).band
            detections.append(Detection(box, recorded, power, noise, channel, is_steady=True))
    kept = without_spurious(detections, len(samples), bin)
    return sorted((replace(each, scale=scale) for each in kept), key=lambda each: each.box)


def _rough(scene: Survey, region: Region) -> Signal:
    # A strong signal's splatter passes for gain, but then only while it lasts.
    beside = scene.gain.take([region.first - _BESIDE, region.last + _BESIDE], mode="clip")
    grid, gain = scene.grid, float(min(scene.gain[(region.first + region.last) // 2], beside.max()))
    start = int(grid.sample(region.first)) if region.first else 0
    stop = int(grid.sample(region.last)) if region.last < len(scene.gain) else len(scene.samples)
    centre = grid.frequency((region.low + region.high - 1) / 2)
    box = Box(start, stop - start, centre, (region.high - region.low) / grid.size)
    return Signal(box, region.power / grid.bins, gain * _floor_under(scene, box))


def _whole_carrier(scene: Survey, carrier: Carrier) -> Signal:
    box = Box(0, len(scene.samples), carrier.frequency, 1 / len(scene.samples))
    return Signal(box, carrier.power, _floor_under(scene, box), is_steady=True)


def _floor_under(scene: Survey, box: Box) -> float:
    reach = max(box.bandwidth / 2, _FLOOR_BINS / scene.grid.size)
    near = np.sort(scene.floor[abs(scene.grid.frequencies - box.centre) <= reach])
    return float(near[len(near) // 2])


def _as_pulses(scene: Survey, rough: list[Signal]) -> list[Signal]:
    """The strongest go first, so that the next one's search can stay clear of their edges."""
    margin, pulses = _MARGIN * scene.grid.hop, []
    rough = sorted(rough, key=lambda signal: -signal.power)
    done = np.zeros((len(rough), 4))  # The start, stop and band of each.
    for i, channel in enumerate(_channels(scene, rough, margin)):
        box, power, noise, is_steady = rough[i]
        starts, stops, lows, highs = done[:i].T
        in_band = (lows < box.band[1]) & (box.band[0] < highs)
        reach = _WEAK_MARGIN if power < _WEAK * noise else margin
        earliest = stops[in_band & (stops < box.start + margin / 2)].max(initial=box.start - reach)
        latest = starts[in_band & (starts > box.stop - margin / 2)].min(initial=box.stop + reach)
        first, last = int(max(0, earliest)), int(min(latest, len(scene.samples)))
        colour = scene.grid.frequencies, scene.floor / _floor_under(scene, box)
        spans = find_pulses(
            scene.samples[first:last],
            box._replace(start=box.start - first),
            channel,
            colour,
            power=power,
            noise=noise,
        )
        found = [box._replace(start=first + a, length=min(b, last - first) - a) for a, b in spans]
        found = [each for each in found if 2 * box.overlap(each) > min(box.length, each.length)]
        found = _without_clicks(found)
        if not found or (is_steady and _goes_on(scene, rough[i], found[0].around(found[-1]))):
            found = [box]
        if is_steady and found[0].length > box.length - 2 * margin:  # It has no edges to find.
            found = [box]
        done[i] = found[0].start, found[-1].stop, *box.band
        pulses += [Signal(each, power, noise, is_steady and len(found) == 1) for each in found]
    return pulses


def _without_clicks(pulses: list[Box]) -> list[Box]:
    """Many short pulses of one length are no clicks, but the data after a packet's long header."""
    longest = max((each.length for each in pulses), default=0)
    usual = np.median([each.length for each in pulses]) if len(pulses) > _MOST_CLICKS else longest
    return [each for each in pulses if each.length > min(_CLICK_SHARE * longest, usual / 2, _CLICK)]


def _goes_on(scene: Survey, steady: Signal, span: Box) -> bool:
    """Whether a span is only a strong part of a steady signal: the rest has power enough for it."""
    if span.length >= _STEADY * steady.box.length:
        return False
    box, samples = steady.box, scene.samples
    rest = np.concatenate([samples[box.start : span.start], samples[span.stop : box.stop]])
    noise = steady.noise * box.bandwidth * (1 if scene.grid.is_iq else 2)
    in_band = np.mean(abs(select(rest, box.band)[0]) ** 2)
    return bool(in_band > _NOISE_PEAK * noise + _HARMLESS * steady.power)


def _is_impulse(signal: Signal, grid: Grid) -> bool:
    """Whether it is a weak crackle, such as the noise of any real receiver has."""
    energy = signal.power * grid.size / signal.noise  # Its power is the mean over a frame.
    return signal.box.length < _IMPULSE[0] and energy < _IMPULSE[1]


def _channels(scene: Survey, signals: list[Signal], margin: int) -> list[Channel | None]:
    """Each signal's band out to halfway to its neighbours, or to the ends of the passband."""
    grid = scene.grid
    frequency = scene.grid.frequencies
    whole = (-0.5 * grid.is_iq, 0.5)
    others = signals + [_rough(scene, region) for region in scene.harmonics]
    start, length, centre, width = np.reshape([each.box for each in others], (-1, 4)).T
    power, low, high = np.array([s.power for s in others]), centre - width / 2, centre + width / 2
    channels: list[Channel | None] = []
    for i in range(len(signals)):
        near = (start < start[i] + length[i] + margin) & (start[i] < start + length + margin)
        near &= power > _HARMLESS * power[i]
        if near[len(signals) :].any():
            own = scene.samples[signals[i].box.start : signals[i].box.stop]
            total = np.vdot(own, own).real / len(own) - scene.floor.mean()
            near[len(signals) :] &= (
                total < _CLIPPED * power[: len(signals)][near[: len(signals)]].sum()
            )
        stopband = frequency[scene.floor < _PASSBAND * _floor_under(scene, signals[i].box)]
        stopband = stopband if len(stopband) > grid.bins / 4 else stopband[:0]
        lower = [*(high[near & (high <= low[i])] + low[i]) / 2, *stopband[stopband < low[i]]]
        upper = [*(low[near & (low >= high[i])] + high[i]) / 2, *stopband[stopband > high[i]]]
        reach = max(2 * width[i], power[i] / signals[i].noise / _CHANNEL_SNR * (0.5 - whole[0]) / 2)
        if 2 * reach < 0.5 - whole[0]:
            lower, upper = [*lower, centre[i] - reach], [*upper, centre[i] + reach]
        channel = float(max([whole[0], *lower])), float(min([whole[1], *upper]))
        channels.append(None if channel == whole else channel)
    return channels
