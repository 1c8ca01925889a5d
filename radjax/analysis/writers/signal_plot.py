"""Plots a recording's spectrogram, with a labelled box behind each classified signal."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radjax.analysis.records import Result
from radjax.analysis.spectrogram import Spectrogram
from radjax.analysis.writers import plot_parts
from radjax.analysis.writers.plot_parts import FamilyColours
from radjax.output.text import escape_control_characters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANEL_HEIGHTS = (6.0, 3.0)  # inches, of a single panel and of each of several
_PANEL_WIDTH = 9.5  # inches, roughly
_CHARACTER_SIZE = (0.07, 0.16)  # the width and the height in a caption, in inches
_BOX_PADDING = 0.015  # inches on each side, so that a box shows around a solid signal
_MIN_CHANNEL_LENGTH = 0.3  # of the panel, from which a signal has its caption in the margin
_MAX_CAPTIONS = 40  # within a panel
_BOX_OPACITY = 0.25


def write_plot(
    path: Path, title: str, panels: Sequence[Spectrogram], results: Sequence[Result]
) -> None:
    """Writes the image `path`, with `panels` stacked vertically and `results` drawn on them."""
    groups = [[result for result in results if _contains_result(panel, result)] for panel in panels]
    colours = FamilyColours(result.family for group in groups for result in group)
    height = _PANEL_HEIGHTS[len(panels) > 1]
    with plot_parts.write_figure(path, title, 1.5 + height * len(panels), colours) as figure:
        column = figure.subplots(len(panels), squeeze=False)[:, 0]
        for axes, panel, group in zip(column, panels, groups, strict=True):
            _draw_panel(axes, panel)
            _draw_results(axes, group, colours, np.array([_PANEL_WIDTH, height]))


def _contains_result(panel: Spectrogram, result: Result) -> bool:
    recording = panel.recording
    return (
        result.location == recording.location
        and 0 <= result.start - recording.first_sample_index < panel.length
    )


def _draw_panel(axes: "Axes", panel: Spectrogram) -> None:
    """Draws the spectrogram in the units of the results: s and Hz, or else normalised ones."""
    from matplotlib.ticker import EngFormatter

    recording, rate = panel.recording, panel.recording.sample_rate
    origin = (recording.get_sample_time_s(0) or 0.0) if rate else recording.first_sample_index
    times = np.array([0, panel.length]) / (rate or 1) + origin
    tuning = recording.tuning
    power_db, (left, right, *band) = panel.compute_image()
    extent = [
        *(times[0] + np.array([left, right]) / (rate or 1)),
        *(tuning + np.multiply(band, rate or 1)),
    ]
    image = plot_parts.draw_power(axes, power_db, extent)
    axes.figure.colorbar(image, ax=axes, label="dB above the median", pad=0.01, aspect=40)
    axes.set(xlim=times, ylim=tuning + np.multiply(panel.get_band(), rate or 1))
    location = ", ".join(f"{name} {value}" for name, value in recording.location.items())
    axes.set_title(escape_control_characters(location), loc="left")
    if rate:
        axes.xaxis.set_major_formatter(EngFormatter("s"))
        axes.yaxis.set_major_formatter(plot_parts.create_frequency_formatter())
        axes.set(xlabel="time", ylabel="frequency")
    else:
        axes.set(xlabel="sample", ylabel="normalised frequency")


def _get_rectangle(result: Result) -> tuple[float | None, ...]:
    """Returns the start, the centre frequency, the duration and the bandwidth in axis units."""
    if result.start_s is None:
        return result.start, result.frequency, result.length, result.bandwidth
    return result.start_s, result.frequency_hz, result.duration_s, result.bandwidth_hz


def _draw_results(
    axes: "Axes", results: list[Result], colours: FamilyColours, panel_inches: np.ndarray
) -> None:
    """Draws a box for each result, and captions for the strongest where they overlap nothing."""
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import to_rgba

    results = sorted(results, key=lambda result: -result.length * 10 ** (result.snr_db / 10))
    limits = np.array([axes.get_xlim(), axes.get_ylim()]).T
    rectangles = np.array(list(map(_get_rectangle, results)), float).reshape(-1, 2, 2)
    # Boxes are in axes coordinates, from 0 to 1.
    position, size = (rectangles - [limits[0], (0, 0)]).swapaxes(0, 1) / np.ptp(limits, axis=0)
    padding = _BOX_PADDING / panel_inches
    lower_left, size = position - size * (0, 0.5) - padding, size + 2 * padding
    edge_colours = [colours[result.family] for result in results]
    boxes = PolyCollection(
        lower_left[:, None] + size[:, None] * [(0, 0), (1, 0), (1, 1), (0, 1)],
        facecolors=[to_rgba(colour, _BOX_OPACITY) for colour in edge_colours],
        edgecolors=edge_colours,
        linewidths=0.8 if len(results) < 200 else 0,
        transform=axes.transAxes,
    )
    axes.add_collection(boxes, autolim=False)

    character_size = _CHARACTER_SIZE / panel_inches
    occupied, margin_captions = np.hstack([lower_left, lower_left + size]), []
    for index, result in enumerate(results):
        text = f"{escape_control_characters(result.label)} {result.confidence:.2f}"
        if size[index, 0] > _MIN_CHANNEL_LENGTH:
            margin_captions.append((position[index, 1].clip(0, 1), text, edge_colours[index]))
            continue
        if index - len(margin_captions) >= _MAX_CAPTIONS:
            continue
        extent = character_size * (len(text), 1)
        above = lower_left[index] + (0, size[index, 1] + character_size[1] / 4)
        corner = np.minimum(above, 1 - extent).clip(0)
        if not np.all((occupied[:, :2] < corner + extent) & (corner < occupied[:, 2:]), 1).any():
            occupied = np.vstack([occupied, [*corner, *corner + extent]])
            axes.annotate(
                text,
                tuple(corner),
                xycoords="axes fraction",
                va="bottom",
                size=plot_parts.CAPTION_SIZE,
                bbox={"facecolor": "white", "edgecolor": edge_colours[index], "pad": 1.5},
            )
    plot_parts.draw_margin_captions(axes, margin_captions, 0.8 * character_size[1], is_above=False)
