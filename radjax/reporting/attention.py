"""Plots the attention of CNN&Transformer's class token over the input spectrum."""

from collections.abc import Sequence

import jax
import numpy as np
from matplotlib.figure import Figure

from radjax import labels
from radjax.classification import classifier
from radjax.errors import InputError
from radjax.evaluation.gallery import select_highest_snr_examples
from radjax.evaluation.held_out import select_model_split
from radjax.output.text import truncate_middle
from radjax.reporting.figures import PAGE_WIDTH, Plot
from radjax.reporting.run_groups import RunGroup

_ROW_COUNT, _COLUMN_COUNT = 3, 2
_SPECTRUM_POINT_COUNT = 1024  # The maximum number of points in a plotted spectrum.

# A class name, its amplitude spectrum `[bins]`, and the attention weights `[tokens]` along it.
AttentionPanel = tuple[str, np.ndarray, np.ndarray]


def build_plots(groups: Sequence[RunGroup]) -> list[Plot]:
    """Returns a list of one attention plot, or an empty list if no group can have one.

    The plot is of the most accurate group that uses the radar paper's front end and model on
    simulated real-valued pulses.
    """
    eligible_groups = [
        group
        for group in groups
        if [group.config[section]["name"] for section in ("data", "frontend", "model")]
        == ["radar_pulses", "spectrum", "cnn_transformer"]
        and not group.config["data"].get("iq_share")
    ]
    if not eligible_groups:
        return []
    group = max(eligible_groups, key=lambda group: group.score.accuracy)
    try:
        panels = _compute_panels(classifier.load(group.scored_runs[0].directory))
    except InputError:  # The model is missing, or its custom waveforms are not imported.
        return []
    note = (
        "Test pulses at the highest SNR. Shading is the share of the class token's attention in "
        "the last encoder, averaged over the heads and added to that on the mirror half."
    )
    return [
        Plot(
            "attention",
            f"Attention: {group.name}",
            lambda figure: _draw_panels(figure, panels),
            note,
        )
    ]


def _compute_panels(model: classifier.Classifier) -> list[AttentionPanel]:
    """Returns a panel for one test example of each of up to six evenly spaced classes."""
    split = select_model_split(model, "test", None)
    indices = select_highest_snr_examples(split)
    is_single = np.array(
        [len(labels.split_components(model.classes[i])) == 1 for i in split.label[indices]]
    )
    # Half of the panels show single-component pulses, if the model has both kinds of class.
    index_subsets = [subset for subset in (indices[is_single], indices[~is_single]) if len(subset)]
    panels_per_subset = _ROW_COUNT * _COLUMN_COUNT // len(index_subsets)
    selected = np.unique(
        [
            subset[np.arange(1, panels_per_subset + 1) * len(subset) // (panels_per_subset + 1)]
            for subset in index_subsets
        ]
    )
    selected = selected[np.argsort(split.label[selected])]
    signal, length, label, _ = jax.jit(split.render)(split.fetch(selected))
    last_attention = max(
        model.attention(signal, length).items(), key=lambda item: (len(item[0]), item[0])
    )[1]
    # Key 0 is the class token itself, so it is skipped.
    token_weights = np.array(last_attention[:, :, 0, 1:].mean(1))
    spectra = np.array(model.network.compute_features(signal, length))
    half_length = -(-token_weights.shape[1] // 2)
    folded = (token_weights + token_weights[:, ::-1])[:, :half_length]
    names = [model.classes[i] for i in label]
    return list(zip(names, spectra[:, : spectra.shape[1] // 2], folded, strict=True))


def _draw_panels(figure: Figure, panels: Sequence[AttentionPanel]) -> None:
    row_count = -(-len(panels) // _COLUMN_COUNT)
    figure.set_size_inches(PAGE_WIDTH, 0.5 + 1.15 * row_count)
    grid = figure.subplots(row_count, _COLUMN_COUNT, sharex=True, sharey=True, squeeze=False)
    # The 30 % headroom keeps the black spectrum visible on the darkest shading.
    max_weight = 1.3 * max(attention.max() for *_, attention in panels)
    for axes, (name, spectrum, attention) in zip(grid.T.flat, panels, strict=False):
        shading = axes.imshow(
            attention[None],
            "Oranges",
            extent=(0, 0.5, 0, 1.05),
            aspect="auto",
            vmin=0,
            vmax=max_weight,
        )
        starts = np.unique(
            np.arange(_SPECTRUM_POINT_COUNT) * len(spectrum) // _SPECTRUM_POINT_COUNT
        )
        peaks = np.maximum.reduceat(spectrum, starts) / spectrum.max()
        axes.plot(starts / len(spectrum) / 2, peaks, color="black", linewidth=0.5)
        axes.set_title(truncate_middle(name, 40), loc="left")
    for axes in grid.T.flat[len(panels) :]:
        axes.set_visible(False)
    figure.supxlabel("Normalised frequency (cycles/sample)")
    figure.supylabel("Amplitude")
    figure.colorbar(shading, ax=grid, label="Share of the attention", aspect=30, pad=0.02)
