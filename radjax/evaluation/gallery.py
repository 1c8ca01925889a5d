"""Plots one example of each class, as in Figures 5 and 6 of the radar paper.

Each panel has a smoothed pseudo Wigner-Ville distribution (SPWVD) and an amplitude spectrum.
"""

import logging
import math
from collections.abc import Sequence

import jax
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from radjax import devices
from radjax.data.dataset import Split
from radjax.evaluation.constellations import recover_constellations
from radjax.frontends.cohen import SmoothedPseudoWignerVille
from radjax.frontends.image import IMAGE_SIZE
from radjax.output.text import truncate_middle

MAX_CLASSES = 256  # More panels would make the image too large for some viewers.
_MAX_COLUMNS = 8
_MAX_TITLE_LENGTH = 30  # The number of characters that fit above a panel.
_SPECTRUM_POINT_COUNT = 512  # The number of points in a plotted spectrum.
# The next four layout sizes are in inches. A fixed layout keeps panels legible for any number of
# classes, and is fast to draw.
_CELL_SIZE = (2.6, 2.15)
# The left, bottom, width and height of a panel within its grid cell.
_PANEL_BOUNDS = (0.45, 0.1, 2.05, 1.55)
_CONSTELLATION_WIDTH = 1.6  # A constellation adds this width to a grid cell.
_CAPTION_HEIGHT = 0.7
_CAPTION = (
    "Left: smoothed pseudo Wigner-Ville distribution, with time on the x axis.\n"
    "Beside it: amplitude spectrum. The y axis is normalised frequency."
)
_CONSTELLATION_CAPTION = (
    "\nRight: the symbols of several frames, rotated to a common phase, with I on the x axis."
)

_log = logging.getLogger(__name__)


def draw_gallery(
    split: Split, classes: Sequence[str], *, show_constellations: bool = False
) -> Figure:
    """Returns a figure with a panel for each class, showing its first example at its highest SNR.

    Args:
      split: the examples to select from.
      classes: the class names, indexed by label.
      show_constellations: whether to add a constellation to each panel, which suits radio frames.
    """
    indices = select_highest_snr_examples(split)
    symbols = recover_constellations(split, indices) if show_constellations else []
    cell_size = (_CELL_SIZE[0] + _CONSTELLATION_WIDTH * bool(symbols), _CELL_SIZE[1])
    column_count = min(max(math.ceil((1.3 * len(indices)) ** 0.5), 2), _MAX_COLUMNS)
    row_count = math.ceil(len(indices) / column_count)
    width, height = column_count * cell_size[0], row_count * cell_size[1] + _CAPTION_HEIGHT
    with rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 8}):
        figure = Figure(figsize=(width, height), dpi=130)
        caption = _CAPTION + _CONSTELLATION_CAPTION * bool(symbols)
        figure.text(_PANEL_BOUNDS[0] / width, 1 - 0.12 / height, caption, va="top", fontsize=9)
        for panel_index, (pulse, image) in enumerate(_render_pulses_and_images(split, indices)):
            row, column = divmod(panel_index, column_count)
            bounds = np.add(
                _PANEL_BOUNDS, (column * cell_size[0], (row_count - 1 - row) * cell_size[1], 0, 0)
            )
            axes = figure.add_axes(tuple(bounds / (width, height, width, height)))
            _draw_panel(axes, pulse, image)
            if symbols:
                _draw_constellation(axes, symbols[panel_index])
            index = indices[panel_index]
            _draw_panel_title(axes, classes[split.label[index]], len(pulse), split.snr_db[index])
    return figure


def select_highest_snr_examples(split: Split) -> np.ndarray:
    """Returns the index of each class's first example at its highest SNR, up to `MAX_CLASSES`."""
    by_snr = np.argsort(-split.snr_db, kind="stable")  # NaN (unknown SNR) sorts last.
    indices = by_snr[np.unique(split.label[by_snr], return_index=True)[1]]
    if len(indices) > MAX_CLASSES:
        _log.warning("the gallery shows the first %d of %d classes", MAX_CLASSES, len(indices))
    return indices[:MAX_CLASSES]


def _render_pulses_and_images(
    split: Split, indices: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    def render_batch(_: tuple, fetched: object) -> tuple[jax.Array, jax.Array, jax.Array]:
        signal, length, *_rest = split.render(fetched)
        padded_size = 2 ** signal.shape[1].bit_length()
        return signal, length, SmoothedPseudoWignerVille(padded_size)(signal, length)

    compiled = devices.compile_data_parallel(render_batch)
    batches = devices.iterate_batch_results(
        lambda batch_indices: compiled((), split.fetch(batch_indices)), indices
    )
    return [
        (x[:length] if x.imag.any() else x[:length].real, image)
        for batch in batches
        for x, length, image in zip(*batch, strict=True)
    ]


def _draw_panel(axes: Axes, pulse: np.ndarray, image: np.ndarray) -> None:
    """Draws the SPWVD `image` at x from 0 to 1, and the spectrum of `pulse` from 1.02 to 1.4."""
    min_frequency = -0.5 if np.iscomplexobj(pulse) else 0
    row_height = (0.5 - min_frequency) / IMAGE_SIZE
    bottom = min_frequency - row_height / 2 if min_frequency else row_height / 2
    axes.imshow(
        image,
        extent=(0, 1, bottom, bottom + IMAGE_SIZE * row_height),
        origin="lower",
        aspect="auto",
        vmin=0,
        vmax=1,
    )
    frequency = (
        min_frequency
        + (0.5 - min_frequency) * (np.arange(_SPECTRUM_POINT_COUNT) + 0.5) / _SPECTRUM_POINT_COUNT
    )
    axes.fill_betweenx(
        frequency, 1.02, 1.02 + 0.38 * _compute_spectrum(pulse), color="C0", linewidth=0.5
    )
    axes.set(
        xlim=(0, 1.41),
        ylim=(min_frequency, 0.5),
        xticks=[],
        yticks=np.linspace(min_frequency, 0.5, 3),
    )
    axes.set_frame_on(False)


def _draw_constellation(panel_axes: Axes, symbols: np.ndarray) -> None:
    axes = panel_axes.inset_axes((1.03, 0, _PANEL_BOUNDS[3] / _PANEL_BOUNDS[2], 1))
    axes.plot(symbols.real, symbols.imag, ".", markersize=1.5, alpha=0.6)
    axes.set(xlim=(-2, 2), ylim=(-2, 2), xticks=[], yticks=[])
    axes.spines[:].set_color("#bbbbbb")


def _compute_spectrum(pulse: np.ndarray) -> np.ndarray:
    """Returns the amplitude spectrum (the radar paper's equations 20 to 22), with a peak of 1.

    Each point is the maximum of its FFT bins, so that downsampling loses no spectral line.
    """
    fft_size = _SPECTRUM_POINT_COUNT * 2 ** (len(pulse) // _SPECTRUM_POINT_COUNT + 1).bit_length()
    amplitude = np.fft.fftshift(abs(np.fft.fft(pulse, fft_size)))
    plotted = amplitude if np.iscomplexobj(pulse) else amplitude[fft_size // 2 :]
    return plotted.reshape(_SPECTRUM_POINT_COUNT, -1).max(1) / (plotted.max() or 1)


def _draw_panel_title(axes: Axes, name: str, length: int, snr_db: float) -> None:
    subtitle = f"{length:,} samples" + ("" if np.isnan(snr_db) else f", {snr_db:.3g} dB")
    axes.text(
        0, 1.14, truncate_middle(name, _MAX_TITLE_LENGTH), transform=axes.transAxes, weight="bold"
    )
    axes.text(0, 1.04, subtitle, transform=axes.transAxes)
