"""Recall and precision of results on a busy band, simulated or real."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from radjax.dsp.box import Box

_RESULTS_PER_CHANNEL = 3
_PAUSING_FAMILIES = ("ASK", "AM")  # Morse and speech, which account for any number of results


class TruthRow(NamedTuple):
    box: Box
    is_required: bool
    is_burst: bool
    family: str


def _overlaps_by_half(first: Box, second: Box) -> bool:
    return 2 * first.overlap(second) >= first.length + second.length - first.overlap(second)


def count_channel_matches(results: Sequence[Box], channels: Sequence[Box], raster: float) -> int:
    """Returns how many results match a channel of their own.

    Their times overlap by half of their union, the result's centre is within a third of the
    `raster`, and it is under two rasters wide.
    """
    fits = np.zeros((len(results), len(channels)), bool)
    for (i, j), _ in np.ndenumerate(fits):
        is_in_band = abs(results[i].centre - channels[j].centre) <= raster / 3
        is_in_band &= results[i].bandwidth < 2 * raster
        fits[i, j] = is_in_band and _overlaps_by_half(results[i], channels[j])
    return int(fits[linear_sum_assignment(fits, maximize=True)].sum())


def read_truth(path: Path) -> dict[str, list[TruthRow]]:
    """Returns the rows of a `truth.csv` of real bands, by capture."""
    captures: dict[str, list[TruthRow]] = {}
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            band = float(row["frequency"]), float(row["bandwidth"])
            box = Box(int(row["start"]), int(row["length"]), *band)
            truth = TruthRow(box, row["required"] == "1", row["kind"] == "burst", row["family"])
            captures.setdefault(row["id"], []).append(truth)
    return captures


def score_real_band(results: Sequence[Box], rows: Sequence[TruthRow]) -> tuple[float, float]:
    """Returns the recall of the required rows, and the fraction of results that a row explains."""
    fits = np.zeros((len(results), len(rows)), bool)
    for (i, j), _ in np.ndenumerate(fits):
        result, box = results[i], rows[j].box
        is_in_band = abs(result.centre - box.centre) <= max(box.bandwidth / 2, 0.0005)
        is_in_band &= result.bandwidth <= 2.5 * box.bandwidth + 0.002
        is_in_time = _overlaps_by_half(result, box) if rows[j].is_burst else result.overlap(box) > 0
        fits[i, j] = is_in_band and is_in_time
    required = fits[:, [row.is_required for row in rows]]
    recall = required[linear_sum_assignment(required, maximize=True)].sum() / required.shape[1]
    capacities = [
        1
        if row.is_burst
        else len(results)
        if row.family in _PAUSING_FAMILIES
        else _RESULTS_PER_CHANNEL
        for row in rows
    ]
    slots = np.repeat(fits, capacities, axis=1)
    precision = slots[linear_sum_assignment(slots, maximize=True)].sum() / max(len(results), 1)
    return float(recall), float(precision)
