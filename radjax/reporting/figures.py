"""Draws the report's figures. Each `draw_*` function fills an empty figure and sets its size."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, cycle
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter

from radjax.config import is_detection
from radjax.evaluation.confidence import COVERAGES
from radjax.output.text import truncate_middle
from radjax.reporting.latex import format_latex_figure
from radjax.reporting.run import Run
from radjax.reporting.run_groups import RunGroup
from radjax.reporting.tables import NO_CLASS

DPI = 220
# The column and page widths of two-column journals such as IEEE's, in inches. A figure of either
# width needs no scaling.
COLUMN_WIDTH, PAGE_WIDTH = 3.5, 7.16
_MAX_WIDTH = 24.0  # The maximum figure width in inches, which limits the size of an image.
_FONT_SIZE, _MIN_FONT_SIZE = 8, 6  # Font sizes are in points.
# With more methods than this, a figure is page-wide so that its legend fits.
_MAX_COLUMN_LEGEND_ENTRIES = 8
# Names are truncated to these numbers of characters. A method's name may list its settings.
_MAX_CLASS_NAME_LENGTH, _MAX_METHOD_NAME_LENGTH = 36, 84
# A longer journal is averaged down to this many points, which also smooths the curve.
_MAX_CURVE_POINTS = 150
_MAX_CLASSES_PER_PANEL = 48
MIN_RELIABILITY_BIN_COUNT = 10  # The accuracy of fewer examples is too noisy to draw.
_MAX_ANNOTATED_ROWS = 20  # A heatmap with more rows than this has no values printed in its cells.
# The Okabe-Ito palette suits colour-blind readers, and the markers distinguish lines in greyscale.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444", "#7b3294")
_MARKERS = "osD^vPX"
_LINE_STYLES = ("-", "--", ":", "-.")
_STYLE_PATH = Path(__file__).with_suffix(".mplstyle")
# The x axis is logarithmic if the ratio of the longest run to the shortest exceeds this.
_LOG_AXIS_RATIO = 20
_MIN_ANNOTATED_FRACTION = 0.005  # A smaller confusion-matrix entry would be printed as 0.00.
_LUMA_WEIGHTS = (0.3, 0.59, 0.11)  # The contributions of red, green and blue to brightness.
# The width in inches of a heatmap cell that fits "0.00" at `_MIN_FONT_SIZE`.
_ANNOTATED_CELL_WIDTH = 0.235
_HEATMAP_MARGIN = 0.85  # The width in inches for a heatmap's axis label and colour bar.
_CHARACTER_WIDTH = 0.68  # The width of a capital letter, as a fraction of the font size.

_truncate_class_name = partial(truncate_middle, max_length=_MAX_CLASS_NAME_LENGTH)


@dataclass(frozen=True)
class Plot:
    """A figure of the report. `draw` is not called until the figure is saved."""

    name: str  # The stem of the output file names.
    title: str
    draw: Callable[[Figure], None]
    note: str = ""

    def save(self, directory: Path) -> None:
        """Writes the figure to `directory` as a PNG, a PDF, and a LaTeX float for the PDF."""
        with matplotlib.style.context(["default", _STYLE_PATH]), warnings.catch_warnings():
            # A missing glyph is drawn as a box.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(layout="constrained")
            self.draw(figure)
            figure.savefig(directory / f"{self.name}.png", dpi=DPI)
            # Layout is the slowest step, so the PDF reuses that of the PNG.
            figure.set_layout_engine("none")
            figure.savefig(directory / f"{self.name}.pdf", metadata={"CreationDate": None})
        is_wide = figure.get_figwidth() > COLUMN_WIDTH
        latex = format_latex_figure(self.name, self.title, self.note, is_wide=is_wide)
        (directory / f"{self.name}.tex").write_text(latex, "utf-8")


def draw_accuracy(figure: Figure, groups: Sequence[RunGroup]) -> None:
    """Draws each group's mean test accuracy, its confidence interval and each seed's accuracy."""
    names = [truncate_middle(group.name, _MAX_METHOD_NAME_LENGTH) for group in groups]
    figure.set_size_inches(
        _choose_width(2 + _estimate_text_width(names, _FONT_SIZE)), 0.6 + 0.2 * len(groups)
    )
    axes = figure.subplots()
    for y, (group, style) in enumerate(_assign_styles(groups)):
        axes.plot(group.score.interval, (y, y), color=style["color"], linewidth=2)
        axes.plot(group.score.accuracy, y, **style, markersize=4.5)
        if len(seed_accuracies := [run.metrics["accuracy"] for run in group.scored_runs]) > 1:
            axes.plot(seed_accuracies, [y] * len(seed_accuracies), "|", color="black", markersize=7)
    axes.set_yticks(range(len(groups)), names)
    axes.set(xlabel="Test accuracy", ylim=(len(groups) - 0.5, -0.5))
    axes.grid()


def draw_breakdown_curves(
    figure: Figure, groups: Sequence[RunGroup], breakdown_key: str, xlabel: str
) -> None:
    """Draws each group's accuracy against the levels of the breakdown `breakdown_key`."""
    axes = figure.subplots()
    for group, style in _assign_styles(groups):
        scores = {
            x: s
            for x, s in group.get_breakdown(breakdown_key).items()
            if x not in (math.inf, -math.inf)
        }
        scores = scores if str in map(type, scores) else dict(sorted(scores.items()))
        if scores:
            axes.plot(list(scores), [score.accuracy for score in scores.values()], **style)
            low, high = np.transpose([score.interval for score in scores.values()])
            # The opacity falls with the number of bands, so that they do not hide the lines.
            alpha = min(0.15, 0.5 / len(groups))
            axes.fill_between(list(scores), low, high, color=style["color"], alpha=alpha, lw=0)
    axes.set(xlabel=xlabel, ylabel="Test accuracy")
    _finish_curve_figure(figure, groups)


def draw_coverage_curves(figure: Figure, groups: Sequence[RunGroup], data_name: str) -> None:
    """Draws each group's accuracy against the fraction of `data_name` that it accepts."""
    axes = figure.subplots()
    for group, style in _assign_styles(groups):
        if summaries := group.get_confidence(data_name):
            accuracies = np.mean([summary["accuracies"] for summary in summaries], 0)
            axes.plot(COVERAGES, accuracies, **style, markevery=(4, 5))
    axes.set(xlabel="Coverage", ylabel="Accuracy", xlim=(0, 1.02))
    _finish_curve_figure(figure, groups)


def draw_reliability(figure: Figure, groups: Sequence[RunGroup], data_name: str) -> None:
    """Draws each group's accuracy on `data_name` against its mean confidence, in bins."""
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), color="#999999", linewidth=0.8)
    for group, style in _assign_styles(groups):
        if summaries := group.get_confidence(data_name):
            bins = np.sum([summary["bins"] for summary in summaries], 0)
            count, confidence_sum, correct_count = bins[:, bins[0] >= MIN_RELIABILITY_BIN_COUNT]
            axes.plot(confidence_sum / count, correct_count / count, **style)
    axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1.02), ylim=(-0.02, 1.02))
    _finish_curve_figure(figure, groups)


def _finish_curve_figure(figure: Figure, groups: Sequence[RunGroup]) -> None:
    """Adds the grid and the legend to a figure with one curve for each group, and sizes it."""
    figure.axes[0].grid()
    width = COLUMN_WIDTH if len(groups) <= _MAX_COLUMN_LEGEND_ENTRIES else PAGE_WIDTH
    _set_size_and_legend(figure, groups, 2.5, width)


def draw_class_accuracy(figure: Figure, groups: Sequence[RunGroup]) -> None:
    """Draws each group's accuracy on each class."""
    scores = [group.get_breakdown("class") for group in groups]
    names = list(dict.fromkeys(name for breakdown in scores for name in breakdown))
    panel_count = math.ceil(len(names) / _MAX_CLASSES_PER_PANEL)
    classes_per_panel = math.ceil(len(names) / panel_count)
    for panel_index, axes in enumerate(
        figure.subplots(panel_count, squeeze=False, sharey=True)[:, 0]
    ):
        panel_names = names[panel_index * classes_per_panel : (panel_index + 1) * classes_per_panel]
        for i, (_, style) in enumerate(_assign_styles(groups)):
            points = [
                (x, scores[i][name]) for x, name in enumerate(panel_names) if name in scores[i]
            ]
            x = [x + 0.6 * ((i + 0.5) / len(groups) - 0.5) for x, _ in points]
            low, high = np.reshape([score.interval for _, score in points], (-1, 2)).T
            axes.vlines(x, low, high, color=style["color"], alpha=0.35, linewidth=1)
            axes.plot(x, [s.accuracy for _, s in points], **style | {"linestyle": ""}, markersize=3)
        axes.set_xticks(
            range(len(panel_names)), map(_truncate_class_name, panel_names), rotation=90, fontsize=7
        )
        axes.set(ylabel="Test accuracy", xlim=(-0.7, classes_per_panel - 0.3))
        axes.grid()
    _set_size_and_legend(
        figure,
        groups,
        panel_count
        * (2 / panel_count**0.4 + _estimate_text_width(map(_truncate_class_name, names), 7)),
    )


def draw_learning_curves(figure: Figure, groups: Sequence[RunGroup], *, by_time: bool) -> None:
    """Draws loss and accuracy (or mAP) against training examples, or minutes if `by_time`."""
    grid = figure.subplots(2, 2, sharex=True, sharey="row")
    final_x_values, metric_names = [], set()
    for group, style in _assign_styles(groups):
        key, scale = (
            ("seconds", 1 / 60) if by_time else ("step", group.config["train"]["batch_size"])
        )
        metric = "map" if is_detection(group.config) else "accuracy"
        metric_names.add({"map": "mAP", "accuracy": "Accuracy"}[metric])
        for run in group.runs:
            for column, split in zip(grid.T, ("train", "validation"), strict=True):
                entries = _select_journal_entries(run, split)
                if points := [
                    (entry[key], entry["loss"], entry.get(metric, np.nan)) for entry in entries
                ]:
                    chunks = np.array_split(np.array(points), min(len(points), _MAX_CURVE_POINTS))
                    x, *series = np.transpose([chunk.mean(0) for chunk in chunks])
                    final_x_values.append(scale * x[-1])
                    for axes, y in zip(column, series, strict=True):
                        axes.plot(scale * x, y, **style, markevery=1 + len(x) // 12, linewidth=1.1)
    if max(final_x_values) > _LOG_AXIS_RATIO * min(final_x_values) > 0:
        grid[0, 0].set_xscale("log")
        grid[0, 0].xaxis.set_minor_formatter(NullFormatter())
    grid[0, 0].xaxis.set_major_formatter("{x:g}" if by_time else EngFormatter())
    grid[0, 0].set(title="Training", ylabel="Loss")
    grid[0, 1].set(title="Validation")
    grid[1, 0].set(ylabel=" or ".join(sorted(metric_names)))
    for axes in grid[1]:
        axes.set(xlabel="Minutes" if by_time else "Training examples")
    for axes in grid.flat:
        axes.grid()
    _set_size_and_legend(figure, groups, 4.0)


def draw_pair_accuracy(figure: Figure, components: Sequence[str], accuracies: np.ndarray) -> None:
    """Draws a heatmap of `accuracies`, of shape `[components, 1 + components]`.

    Column 0 is for the row's component alone, and column 1 + j for its pair with component j.
    """
    axes = figure.subplots()
    image = axes.imshow(accuracies, cmap="viridis", vmin=min(np.nanmin(accuracies), 0.95), vmax=1)
    _format_heatmap(axes, image, components, ["Alone", *components], "Test accuracy")
    _annotate_cells(axes, image, accuracies)
    axes.spines[:].set_visible(False)


def draw_confusion(figure: Figure, names: Sequence[str], counts: np.ndarray) -> None:
    """Draws the confusion matrix `counts`, `[classes, classes + 1]`, with normalised rows."""
    columns = [*names, NO_CLASS] if counts[:, len(names) :].any() else names
    fractions = counts[:, : len(columns)] / np.maximum(counts.sum(1, keepdims=True), 1)
    axes = figure.subplots()
    # A square-root colour scale makes error rates of a few per cent visible.
    image = axes.imshow(fractions, cmap="Blues", norm=PowerNorm(0.5, 0, 1), interpolation="none")
    _format_heatmap(axes, image, names, columns, "Share of the true class")
    _annotate_cells(axes, image, np.where(fractions >= _MIN_ANNOTATED_FRACTION, fractions, np.nan))
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.spines[:].set(visible=True, color="#bbbbbb")


def _select_journal_entries(run: Run, split: str) -> list[dict[str, Any]]:
    """Returns the journal entries of `split`.

    A training entry that averages under half the median number of steps, as one just before a
    validation may, is noisy and is dropped.
    """
    entries = [entry for entry in run.journal if entry["split"] == split]
    if split != "train" or not entries:
        return entries
    step_counts = np.diff([entry["step"] for entry in entries], prepend=0)
    return list(compress(entries, step_counts >= np.median(step_counts) / 2))


def _format_heatmap(
    axes: Axes,
    image: Any,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    colorbar_label: str,
) -> None:
    """Adds tick labels and a colour bar to a heatmap, and sizes the figure to keep it legible."""
    font_size = _MIN_FONT_SIZE + (len(row_labels) <= _MAX_ANNOTATED_ROWS)
    min_cell_size = (
        _ANNOTATED_CELL_WIDTH if len(row_labels) <= _MAX_ANNOTATED_ROWS else 1.1 * font_size / 72
    )
    label_width = _estimate_text_width(map(_truncate_class_name, column_labels), font_size)
    width = _choose_width(min_cell_size * len(column_labels) + label_width + _HEATMAP_MARGIN)
    cell_size = (width - label_width - _HEATMAP_MARGIN) / len(column_labels)
    figure: Any = axes.figure
    figure.set_size_inches(width, cell_size * len(row_labels) + label_width + 0.3)
    axes.set_xticks(
        range(len(column_labels)),
        map(_truncate_class_name, column_labels),
        rotation=90,
        fontsize=font_size,
    )
    axes.set_yticks(
        range(len(row_labels)), map(_truncate_class_name, row_labels), fontsize=font_size
    )
    axes.tick_params(length=0)
    # Cells are only approximately square, because an equal aspect ratio can clip a label.
    axes.set_aspect("auto")
    if len(row_labels) > _MAX_ANNOTATED_ROWS:  # Grid lines help to match a cell to its labels.
        for edge in np.arange(3.5, len(row_labels) - 1, 4):
            axes.axhline(edge, color="#d5dde5", linewidth=0.4)
            axes.axvline(edge, color="#d5dde5", linewidth=0.4)
    figure.colorbar(
        image, label=colorbar_label, shrink=min(0.9, 3.5 / (cell_size * len(row_labels))), pad=0.02
    )


def _annotate_cells(axes: Axes, image: Any, values: np.ndarray) -> None:
    if len(values) <= _MAX_ANNOTATED_ROWS:
        for (y, x), value in np.ndenumerate(values):
            if not np.isnan(value):
                is_dark = np.dot(image.to_rgba(value)[:3], _LUMA_WEIGHTS) < 0.55
                colour = "white" if is_dark else "black"
                axes.text(
                    x,
                    y,
                    f"{value:.2f}",
                    ha="center",
                    va="center",
                    color=colour,
                    size=_MIN_FONT_SIZE,
                )


def _assign_styles(groups: Sequence[RunGroup]) -> Iterator[tuple[RunGroup, dict[str, Any]]]:
    for i, (group, colour, marker) in enumerate(zip(groups, cycle(_COLOURS), cycle(_MARKERS))):
        line_style = _LINE_STYLES[i // len(_COLOURS) % len(_LINE_STYLES)]
        yield group, {"color": colour, "marker": marker, "linestyle": line_style}


def _choose_width(min_width: float) -> float:
    """Returns a figure width in inches: that of a column or a page, if `min_width` fits in it.

    A wider figure, such as one of 190 classes, is for the screen and is limited to `_MAX_WIDTH`.
    """
    return (
        COLUMN_WIDTH if min_width <= COLUMN_WIDTH else min(max(PAGE_WIDTH, min_width), _MAX_WIDTH)
    )


def _set_size_and_legend(
    figure: Figure, groups: Sequence[RunGroup], height: float, width: float = PAGE_WIDTH
) -> None:
    """Adds a legend below the axes, and sizes the figure. `height` and `width` are in inches."""
    # The leading space stops some Matplotlib versions from omitting a name that starts with "_".
    names = [f" {truncate_middle(group.name, _MAX_METHOD_NAME_LENGTH)}" for group in groups]
    entry_width = 0.4 + _estimate_text_width(names, _FONT_SIZE)
    width = _choose_width(max(width, entry_width))
    column_count = min(len(groups), int(width / entry_width))
    figure.set_size_inches(width, height + 0.17 * math.ceil(len(groups) / column_count))
    handles = [Line2D([], [], **style) for _, style in _assign_styles(groups)]
    figure.legend(handles, names, loc="outside lower center", ncols=column_count)


def _estimate_text_width(labels: Iterable[str], font_size: float) -> float:
    """Returns the approximate width in inches of the longest label, at `font_size` points."""
    return max(map(len, labels)) * font_size * _CHARACTER_WIDTH / 72
