"""Plots a survey: the spectrum with each channel labelled, over a waterfall."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radjax.analysis.spectrogram import MAX_PANELS, Spectrogram
from radjax.analysis.survey import SurveyRow
from radjax.analysis.writers import plot_parts
from radjax.analysis.writers.survey_lines import format_frequency
from radjax.detection.subband import Subband
from radjax.readers.recording import Recording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESOLUTION = 2  # of frequency, relative to the plot of `classify`
_CAPTION_GAP = 0.0125  # of the width
_MIN_SPAN = 0.002  # of the width, so that a carrier's colour shows
_MAX_RANGE_DB = 90

_log = logging.getLogger(__name__)


class SurveyPlot:
    """An observer of the pipeline. Recordings of one tuning lie end to end in one waterfall."""

    def __init__(self) -> None:
        self._spectrograms: dict[tuple, Spectrogram] = {}
        self._is_complete = True

    def observe_blocks(
        self, recording: Recording, subband: Subband, blocks: Iterator[np.ndarray]
    ) -> Iterator[np.ndarray]:
        key = recording.sample_rate, recording.frequency, recording.channel or 0, subband
        if key not in self._spectrograms:
            if len(self._spectrograms) == MAX_PANELS:
                self._is_complete = False
                return blocks
            self._spectrograms[key] = Spectrogram(recording, subband, _RESOLUTION)
        return self._spectrograms[key].observe_blocks(blocks)

    def write_plot(self, path: Path, title: str, rows: Sequence[SurveyRow]) -> None:
        """Writes the image `path`."""
        if not self._is_complete:
            _log.warning(f"the plot shows the first {MAX_PANELS} tunings or channels")
        colours = plot_parts.FamilyColours(row.family for row in rows)
        bands = _group_by_band(self._spectrograms.values())
        with plot_parts.write_figure(path, title, 9, colours) as figure:
            axes = figure.subplots(2, len(bands), sharex="col", squeeze=False, height_ratios=(2, 3))
            for (spectrum, waterfall), spectrograms in zip(axes.T, bands, strict=True):
                _draw_band(spectrum, waterfall, spectrograms)
                spectrum.locator_params("x", nbins=max(6 // len(bands), 1))
                _draw_channels(spectrum, rows, colours, _CAPTION_GAP * len(bands))


def _get_band(spectrogram: Spectrogram) -> np.ndarray:
    """Returns the edges `[2]` of what `spectrogram` shows, in Hz if the sample rate is known."""
    recording = spectrogram.recording
    return recording.tuning + (recording.sample_rate or 1) * np.array(spectrogram.get_band())


def _group_by_band(spectrograms: Iterable[Spectrogram]) -> list[list[Spectrogram]]:
    """Returns groups that are close enough to share a frequency axis, in ascending order."""
    groups: list[list[Spectrogram]] = []
    group_limit = -np.inf
    for spectrogram in sorted(spectrograms, key=lambda each: _get_band(each)[0]):
        low, high = _get_band(spectrogram)
        groups += [[]] * bool(low > group_limit)
        groups[-1].append(spectrogram)
        group_limit = max(group_limit, 2 * high - low)
    return groups


def _draw_band(spectrum: "Axes", waterfall: "Axes", spectrograms: list[Spectrogram]) -> None:
    from matplotlib.ticker import EngFormatter

    stop = max([_draw_recording(spectrum, waterfall, each) for each in spectrograms])
    edges = np.array(list(map(_get_band, spectrograms)))
    spectrum.set(ylabel="power density, dB")
    spectrum.legend(spectrum.lines[:2], ("peak", "mean"), loc="upper right", frameon=False)
    waterfall.set(
        xlim=(edges.min(), edges.max()), ylim=(stop, min(map(_get_start_time, spectrograms)))
    )
    if spectrograms[0].recording.sample_rate:
        waterfall.xaxis.set_major_formatter(plot_parts.create_frequency_formatter())
        waterfall.yaxis.set_major_formatter(EngFormatter("s"))
        waterfall.set(xlabel="frequency", ylabel="recorded time")
    else:
        waterfall.set(xlabel="normalised frequency", ylabel="sample")


def _get_start_time(spectrogram: Spectrogram) -> float:
    return spectrogram.recording.get_sample_time_s(0) or 0.0


def _draw_recording(spectrum: "Axes", waterfall: "Axes", spectrogram: Spectrogram) -> float:
    """Returns the last time that it draws."""
    recording, start = spectrogram.recording, _get_start_time(spectrogram)
    rate, tuning = recording.sample_rate or 1, recording.tuning
    frequencies, mean_db, peak_db = spectrogram.compute_spectrum()
    low, high = spectrogram.get_band()
    is_shown = (frequencies >= low) & (frequencies <= high)
    # White noise over the recorded band is drawn at its total power.
    reference_db = 20 * np.log10(recording.full_scale or 1) - 10 * np.log10(
        spectrogram.subband.decimation
    )
    for power_db, colour in ((peak_db, "silver"), (mean_db, "black")):
        relative_db = np.maximum(power_db[is_shown], peak_db.max() - _MAX_RANGE_DB) - reference_db
        spectrum.plot(tuning + rate * frequencies[is_shown], relative_db, colour, linewidth=0.6)
    power_db, (first, last, *band) = spectrogram.compute_image()
    extent = [*(tuning + rate * np.array(band)), start + first / rate, start + last / rate]
    plot_parts.draw_power(waterfall, power_db.T, extent)
    return start + spectrogram.length / rate


def _draw_channels(
    spectrum: "Axes",
    rows: Sequence[SurveyRow],
    colours: plot_parts.FamilyColours,
    caption_gap: float,
) -> None:
    (low, high), captions = spectrum.get_xlim(), []
    for row in sorted(rows, key=lambda row: -row.duty_cycle * 10 ** (row.band_snr_db / 10)):
        centre = row.frequency if row.frequency_hz is None else row.frequency_hz
        if not low <= centre <= high:
            continue
        half = max(row.bandwidth_hz or row.bandwidth, _MIN_SPAN * (high - low)) / 2
        colour = colours[row.family]
        spectrum.axvspan(centre - half, centre + half, color=colour, alpha=0.35, linewidth=0)
        captions.append(
            ((centre - low) / (high - low), f"{format_frequency(row)} {row.label}", colour)
        )
    plot_parts.draw_margin_captions(spectrum, captions, caption_gap, is_above=True)
