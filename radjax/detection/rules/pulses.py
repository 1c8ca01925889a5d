"""The fine search: from a transmission's region to its pulses, each to the sample."""

from itertools import pairwise

import numpy as np
import scipy.fft
from scipy import ndimage

from radjax.detection.edges import find_edges
from radjax.detection.rules.cut import select
from radjax.detection.rules.detection import Channel
from radjax.detection.rules.page import Span, stretches
from radjax.dsp.box import Box
from radjax.dsp.spectra import pad_to_fast_length

_WANTED_SNR = 4.0  # The band is narrowed until the signal is this far above the noise,
_LEAST_SAMPLES = 1024  # but not to fewer samples, since the edges would be coarse.
_LEAST_SNR = 0.6  # The lowest that is tested for.
_FOUND = 0.7  # The share of a faint signal's energy without which its rough box is the better.
_CLEAR = 2  # Over the noise. A faint signal that shows in places is weaker in those.
_ALIKE = 2  # The widest pulse of a train over its narrowest.
_STRONG = 10  # A signal this far above the noise has sharp edges whatever the noise's colour.
_DEPTH = 0.005  # A gap need not sink further below the pulses: 23 dB.
_RATIOS = (1.2, 30.0)  # The range of the levels over the floor that are tested for.
_CELLS = (2, 16, 2048)  # The fewest and most samples in a cell, and the cells aimed at.
MIN_GAP = 0.02  # Of the longer of its neighbours. Less is a null within one pulse.
_SOFT_EDGES = 0.6  # The power at the ends of a swell, over its mean, is under this.
_LONGEST_RUN = 6  # Symbols in one pulse of a packet.
_OFF_GRID = 0.2  # Of a symbol. Widths nearer whole symbols are a packet's, and are joined later.
_MARGIN = 256  # Samples beside a pulse in which its edges are sought.


def find_pulses(
    samples: np.ndarray,
    box: Box,
    channel: Channel | None,
    colour: tuple[np.ndarray, np.ndarray],
    *,
    power: float,
    noise: float,
) -> list[Span]:
    """Gives the spans of `samples` in which the signal of a rough `box` is on.

    Args:
      channel: the band that is clear of neighbours.
      colour: frequencies, and the density of the noise at each over that under the signal.
      power: the signal's while it is on.
      noise: the noise's density, as the power that it would have over the whole band.
    """
    if len(samples) < 2 * _CELLS[0]:
        return []
    whole = (-0.5, 0.5) if np.iscomplexobj(samples) else (0.0, 0.5)
    density = noise / (whole[1] - whole[0])
    width = max(power / density / _WANTED_SNR, 1.2 * box.bandwidth, _LEAST_SAMPLES / box.length)
    low, high = channel or whole
    low, high = max(low, box.centre - width / 2), min(high, box.centre + width / 2)
    narrow = pad_to_fast_length(samples)
    is_weak, shift, stretch = power < _STRONG * noise * colour[1].max(), 0.0, 1.0
    if channel or high - low < (whole[1] - whole[0]) / 2:
        count, (narrow, shift) = len(narrow), select(narrow, (low, high))
        stretch = count / len(narrow)
        noise = density / stretch
    if is_weak:
        narrow = _whitened(narrow, (colour[0] - shift) * stretch, colour[1])
    narrow = narrow[: int(len(samples) / stretch)]
    # A faint signal's rough box may be too long, and its power too low by as much.
    spans = _in_noise(narrow, max(power, _LEAST_SNR * noise), noise)
    if power < noise and spans:
        excess = abs(narrow) ** 2 - noise
        if power <= _LEAST_SNR * noise and not _are_pulses(spans, excess, noise):
            spans = [(spans[0][0], spans[-1][1])]
        found = sum(excess[start:stop].sum() for start, stop in spans)
        rough = excess[round(box.start / stretch) : round(box.stop / stretch)].sum()
        spans = spans if found > _FOUND * rough else []
    return [(round(start * stretch), round(stop * stretch)) for start, stop in spans]


def _are_pulses(spans: list[Span], excess: np.ndarray, noise: float) -> bool:
    """Whether they are alike, and stand clear with only noise between them.

    Glimpses of a faint signal do not stand clear, and the bursts of an idle LTE cell are not alike.
    """
    widths = np.diff(spans)
    own = np.concatenate([excess[start:stop] for start, stop in spans])
    total = excess[spans[0][0] : spans[-1][1]].sum()
    is_clear = own.mean() > _CLEAR * noise and own.sum() > _FOUND * total
    return bool(is_clear and widths.max() < _ALIKE * widths.min())


def _whitened(samples: np.ndarray, frequencies: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Nothing is raised by more than `_STRONG`, since a stopband holds splatter and no noise."""
    at = scipy.fft.fftfreq(len(samples))
    density = ndimage.uniform_filter1d(density, 5).clip(1 / _STRONG)
    gain = np.interp(at if np.iscomplexobj(samples) else abs(at), frequencies, density**-0.5)
    white = scipy.fft.ifft(scipy.fft.fft(samples) * gain.astype(np.float32))
    return white if np.iscomplexobj(samples) else white.real


def _in_noise(samples: np.ndarray, power: float, noise: float) -> list[Span]:
    cell = int(np.clip(len(samples) // _CELLS[2], *_CELLS[:2]))
    powers = np.square(abs(samples[: len(samples) // cell * cell])).reshape(-1, cell).mean(axis=1)
    floor = max(noise, _DEPTH * power)
    ratio = np.clip(1 + power / floor, *_RATIOS)
    independent = cell if np.iscomplexobj(samples) else cell / 2
    scores = independent * ((1 - 1 / ratio) * powers / floor - np.log(ratio))
    found = _across_fades(_across_nulls(list(stretches(scores))), powers)

    gaps = [0, *((a[1] + b[0]) * cell // 2 for a, b in pairwise(found)), len(samples)]
    spans = []
    for (first, last), (low, high) in zip(found, pairwise(gaps), strict=False):
        low, high = max(low, first * cell - _MARGIN), min(high, last * cell + _MARGIN)
        level = min(float(powers[first:last].mean()), _STRONG * (power + noise))  # Not a crosser's.
        start, stop = find_edges(samples[low:high], level=level, floor=noise)
        if stop > start:
            spans.append((low + start, low + stop))
    return spans


def _across_nulls(spans: list[Span]) -> list[Span]:
    """Joins spans whose gap is brief beside the longer of them, as often as that makes one so."""
    joined = spans[:1]
    for start, stop in spans[1:]:
        while joined and start - joined[-1][1] < MIN_GAP * max(
            stop - start, joined[-1][1] - joined[-1][0]
        ):
            start, _ = joined.pop()
        joined.append((start, stop))
    return joined


def _across_fades(joined: list[Span], powers: np.ndarray) -> list[Span]:
    widths = np.diff(joined).ravel()
    if len(joined) < 2 or 2 * widths.sum() < joined[-1][1] - joined[0][0]:
        return joined
    # A signal that fades has pieces of any length, and two tones that beat swell smoothly.
    inner = widths[1:-1] if len(widths) > 3 else widths  # The ends may be cut short.
    swell = powers[slice(*joined[len(joined) // 2])]
    ends = np.roll(swell, len(swell) // 8 + 1)[: 2 * (len(swell) // 8 + 1)]
    symbols = inner / np.quantile(inner, 0.2, method="lower")
    on_grid = abs(symbols - symbols.round().clip(1, _LONGEST_RUN)) < _OFF_GRID
    is_keyed = on_grid.mean() > 0.9 and len(inner) >= _LONGEST_RUN
    is_smooth = ends.mean() < _SOFT_EDGES * swell.mean()
    is_uneven = len(widths) > 2 and widths.max() > 2 * inner.min()
    is_one = not is_keyed if is_uneven else is_smooth
    return [(joined[0][0], joined[-1][1])] if is_one else joined
