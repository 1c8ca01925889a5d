"""Plots the frequency and interval of each pulse against time, coloured by emitter."""

from pathlib import Path
from typing import Any

import numpy as np

from radjax.analysis.trains.clusters import group_indices
from radjax.analysis.trains.table import SortedTable
from radjax.errors import require
from radjax.output.files import write_atomically
from radjax.output.text import truncate_middle

# Indices into the tab20 colour map, without its greys.
_COLOUR_INDICES = (0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9, 11, 13, 17, 19)
# The grey level of the pulses that belong to no emitter.
_CLUTTER_COLOUR = "0.6"
# Range of the plotted gaps, in mean PRIs. Gaps at clutter or at a pause would compress the axis.
_PLOTTED_GAP_RANGE = (0.2, 4)


def write_plot(path: Path, title: str, table: SortedTable) -> None:
    """Writes the plot of `table`, which must hold exactly one recording, to the image `path`.

    The legend lists only the first `len(_COLOUR_INDICES)` emitters.
    """
    from matplotlib import colormaps, rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

    require(table.recordings, "--plot needs at least 1 pulse, got 0; leave out --plot")
    require(
        len(table.recordings) == 1,
        f"--plot needs exactly 1 recording, got {len(table.recordings)}; leave out --plot",
    )
    pulses = table.recordings[0].select_pulses(np.argsort(table.recordings[0].time, kind="stable"))
    emitter_indices, times = (
        table.emitter_indices[pulses.row_indices],
        pulses.time / (pulses.time_units_per_second or 1),
    )
    # Subtract a large offset, such as that of Unix timestamps.
    time_origin = times[0] if times[0] > 10 * np.ptp(times) else 0
    times = times - time_origin
    marker_size = float(np.clip(150 / np.sqrt(len(times)), 1, 5))
    marker_style: dict[str, Any] = {
        "ls": "",
        "marker": "o",
        "ms": marker_size,
        "mew": 0,
        "rasterized": True,
    }

    with rc_context({"text.parse_math": False, "text.usetex": False}):
        panel_count = 1 + (pulses.frequency is not None)
        figure = Figure(figsize=(12, 1.5 + 3.2 * panel_count), dpi=130, layout="constrained")
        figure.suptitle(truncate_middle(title, 100))
        frequency_axes, interval_axes = figure.subplots(panel_count, sharex=True, squeeze=False)[
            [0, -1], 0
        ]
        for emitter, members in zip(table.emitters, group_indices(emitter_indices), strict=True):
            colour = colormaps["tab20"](_COLOUR_INDICES[emitter.emitter % len(_COLOUR_INDICES)])
            name = (
                f"{emitter.emitter}: {emitter.pri_type} {truncate_middle(emitter.label or '', 16)}"
            )
            gaps = np.diff(times[members], prepend=np.nan)
            relative_gaps = gaps / (emitter.pri_s or emitter.pri or 1)
            min_gap, max_gap = _PLOTTED_GAP_RANGE
            gaps[(relative_gaps < min_gap) | (relative_gaps > max_gap)] = np.nan
            label = name if emitter.emitter < len(_COLOUR_INDICES) else None
            interval_axes.plot(times[members], gaps, color=colour, label=label, **marker_style)
            if pulses.frequency is not None:
                frequency_axes.plot(
                    times[members], pulses.frequency[members], color=colour, **marker_style
                )
        if pulses.frequency is not None:
            clutter = times[emitter_indices < 0], pulses.frequency[emitter_indices < 0]
            frequency_axes.plot(
                *clutter,
                color=_CLUTTER_COLOUR,
                zorder=1,
                label="strays" * bool(len(clutter[0])),
                **marker_style,
            )
            frequency_axes.set_ylabel("frequency")
            if "frequency" in pulses.si_unit_quantities:
                frequency_axes.yaxis.set_major_formatter(EngFormatter("Hz", useOffset=False))

        unit = "s" if pulses.time_units_per_second else ""
        low, high = interval_axes.dataLim.intervaly
        if high > 4 * low > 0:
            interval_axes.set_yscale("log")
            interval_axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            interval_axes.yaxis.set_minor_formatter(NullFormatter())
        interval_axes.xaxis.set_major_formatter(EngFormatter(unit))
        interval_axes.yaxis.set_major_formatter(EngFormatter(unit))
        label_suffix = " since the first pulse" * bool(time_origin)
        interval_axes.set(xlabel=("time" if unit else "samples") + label_suffix)
        interval_axes.set(ylabel="interval" if unit else "interval in samples")
        if table.emitters:
            figure.legend(loc="outside right center", frameon=False, markerscale=7 / marker_size)
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path)
