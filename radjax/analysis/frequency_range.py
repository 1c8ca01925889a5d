"""Selection of the subband of each recording that `--frequency_range` names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from radjax.analysis.options import InputOptions
from radjax.detection.subband import Subband
from radjax.errors import InputError, require
from radjax.readers.recording import Recording


def select_subbands(
    recordings: Iterable[Recording], options: InputOptions
) -> Iterator[tuple[Recording, Subband]]:
    """Yields each recording that overlaps the range, with the view in which to detect its signals.

    Raises `InputError` if a recording has no sample rate, or if none overlaps the range.
    """
    if not (range_hz := options.get_frequency_range()):
        yield from ((recording, Subband()) for recording in recordings)
        return
    is_empty, recorded_band = True, ""
    for recording in recordings:
        rate, tuning = recording.sample_rate, recording.tuning
        if not rate:
            raise InputError("--frequency_range is in Hz, so it needs --sample_rate")
        blocks = iter(recording.source)
        first_block = next(blocks)
        lowest = -0.5 if np.iscomplexobj(first_block) else 0.0
        low, high = ((frequency - tuning) / rate for frequency in range_hz)
        recorded_band = f"{tuning + lowest * rate:.10g} to {tuning + rate / 2:.10g} Hz"
        if max(low, lowest) < min(high, 0.5):
            is_searched = options.segments == "detect" or (
                options.segments == "auto" and not recording.is_single_pulse
            )
            band, is_empty = (low, high), False
            subband = Subband.from_band(band, is_real=not lowest) if is_searched else Subband(band)
            yield replace(recording, source=chain([first_block], blocks)), subband
    require(
        not is_empty,
        "--frequency_range={:.10g},{:.10g} ".format(*range_hz)
        + f"lies outside the recorded band, {recorded_band}",
    )
