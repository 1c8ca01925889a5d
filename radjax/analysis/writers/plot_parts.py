"""The colours, images, labels and files that the plots of signals and of surveys share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from radjax.analysis.writers.lines import format_si_value
from radjax.output.files import write_atomically
from radjax.output.text import escape_control_characters

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage
    from matplotlib.ticker import Formatter

CAPTION_SIZE = 8  # points
_FIGURE_WIDTH = 12  # inches
# The indices of the tab20 colour map that are not grey.
_COLOUR_INDICES = (0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9, 11, 13)
_FALLBACK_COLOUR = "dimgrey"  # of the rarest families, if there are more families than colours
_CONTRAST_RANGE_DB = (10, 50)  # the least and the most between a blank and a black cell
_MAX_OPACITY = 0.9  # so that a box shows through a solid signal


class FamilyColours(dict[str, Any]):
    """A colour for each of the most frequent of `families`, and a fallback for the others."""

    def __init__(self, families: Iterable[str]) -> None:
        from matplotlib import colormaps

        counts = Counter(families).most_common()
        frequent = sorted(family for family, _ in counts[: len(_COLOUR_INDICES)])
        super().__init__(zip(frequent, map(colormaps["tab20"], _COLOUR_INDICES), strict=False))
        if len(counts) > len(frequent):
            self["others"] = _FALLBACK_COLOUR

    def __missing__(self, family: str) -> str:
        return _FALLBACK_COLOUR


@contextmanager
def write_figure(
    path: Path, title: str, height: float, colours: FamilyColours
) -> Iterator["Figure"]:
    """Yields a figure of `height` inches, and then writes it with a legend. No text is markup."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    with rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(_FIGURE_WIDTH, height), dpi=130, layout="constrained")
        figure.suptitle(escape_control_characters(title))
        yield figure
        if colours:
            handles = [Patch(color=colour) for colour in colours.values()]
            names = map(escape_control_characters, colours)
            figure.legend(handles, names, loc="outside lower center", ncols=8, frameon=False)
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path)


def draw_power(axes: "Axes", power_db: np.ndarray, extent: Sequence[float]) -> "AxesImage":
    """Draws an image in black whose opacity rises with power, over any other mark of `axes`."""
    from matplotlib.colors import LinearSegmentedColormap

    contrast_db = power_db - np.median(power_db)
    return axes.imshow(
        contrast_db,
        extent=(extent[0], extent[1], extent[2], extent[3]),
        origin="lower",
        aspect="auto",
        cmap=LinearSegmentedColormap.from_list("opacity", [(0, 0, 0, 0), (0, 0, 0, _MAX_OPACITY)]),
        vmin=max(contrast_db.max() - _CONTRAST_RANGE_DB[1], 0),
        vmax=max(contrast_db.max(), _CONTRAST_RANGE_DB[0]),
        zorder=2,
    )


def spread_positions(positions: np.ndarray, min_gap: float) -> np.ndarray:
    """Returns the positions in 0..1 nearest to ascending `positions` that are `min_gap` apart."""
    from scipy.optimize import isotonic_regression

    steps = min_gap * np.arange(len(positions))
    starts = isotonic_regression(positions - steps).x
    return starts.clip(min_gap / 2, 1 - min_gap / 2 - steps.max(initial=0)) + steps


def draw_margin_captions(
    axes: "Axes", captions: Sequence[tuple[float, str, Any]], min_gap: float, *, is_above: bool
) -> None:
    """Draws (position, text, colour) `captions` above `axes` or to their right, with leaders.

    Positions and `min_gap` are fractions of that side. Captions beyond its capacity are omitted.
    """
    selected = sorted(captions[: int(1 / min_gap)], key=lambda caption: caption[0])
    spread = spread_positions(np.array([caption[0] for caption in selected]), min_gap)
    for (position, text, colour), text_position in zip(selected, spread, strict=True):
        axes.annotate(
            escape_control_characters(text),
            (position, 1.0) if is_above else (1.0, position),
            (text_position, 1.12) if is_above else (1.03, text_position),
            "axes fraction",
            size=CAPTION_SIZE,
            rotation=90 * is_above,
            ha="center" if is_above else "left",
            va="bottom" if is_above else "center",
            arrowprops={
                "arrowstyle": "-",
                "color": colour,
                "relpos": (0.5, 0) if is_above else (0, 0.5),
                "shrinkB": 0,
            },
        )


def create_frequency_formatter() -> "Formatter":
    """Returns a formatter of ticks in Hz, with enough digits to tell close channels apart."""
    from matplotlib.ticker import FuncFormatter

    return FuncFormatter(lambda frequency, _: format_si_value(round(frequency, 6), "Hz", 10))
