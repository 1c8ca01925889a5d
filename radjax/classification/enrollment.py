"""Classes that are taught by a few examples, and recognised by their nearest examples.

A signal is described by the classifier's embedding, which holds its modulation, and by its time
scales. It belongs to a class if each group of features is about as near to some example as the
examples are to each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from radjax.classification.long_input import Segments
from radjax.dsp.timing import measure_time_scales

# The least tolerance of a class, for the cosine distance of embeddings, and for the differences in
# octaves of the duration, the bandwidth and the modulation spectrum.
_MIN_TOLERANCES = np.array([0.06, 0.06, 0.35, 0.2])
_FULL_EXAMPLE_COUNT = 8  # for which those tolerances hold
_MAX_EMBEDDING_TOLERANCE = 0.15  # beyond which a class would take other modulations
_TOLERANCE_QUANTILE = 0.75  # of the distances from each example to the nearest other one
_BOUNDARY = 2.0  # the norm of the distances, in tolerances, at which the probability is a half
_BOUNDARY_WIDTH = 0.15


class Features(NamedTuple):
    """Arrays with a row for each signal."""

    embedding: np.ndarray  # [signals, width], of unit norm
    time_scales: np.ndarray  # [signals, TIME_SCALE_COUNT], in samples of the recording
    sample_rate: np.ndarray  # [signals], in Hz, or NaN

    @classmethod
    def from_inputs(cls, inputs: Sequence[Segments], embeddings: np.ndarray) -> "Features":
        """Returns the features of `inputs`, given their `embeddings` `[inputs, width]`."""
        scales = [
            measure_time_scales(x.raw_samples, x.hint) + np.log2(x.decimation) for x in inputs
        ]
        norms = np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-30)
        rates = np.array([each.sample_rate or np.nan for each in inputs])
        return cls(embeddings / norms, np.array(scales), rates)

    def compute_distances(self, other: "Features") -> np.ndarray:
        """Returns `[signals, other signals, 4]`, in the order of `_MIN_TOLERANCES`.

        Times are compared in seconds if both rates are known, and otherwise in samples.
        """
        rate_octaves = np.nan_to_num(np.log2(self.sample_rate[:, None] / other.sample_rate))
        octaves = abs(self.time_scales[:, None] - other.time_scales - rate_octaves[..., None])
        cosine = 1 - self.embedding @ other.embedding.T
        return np.stack([cosine, octaves[..., 0], octaves[..., 1], octaves[..., 2:].mean(-1)], -1)

    def select_rows(self, rows: np.ndarray) -> "Features":
        return Features(*(column[rows] for column in self))


@dataclass(frozen=True)
class Enrollment:
    """The examples of the enrolled classes. An example may have several views, each a row.

    Attributes:
      labels: `[views]`, the class of each view.
      example_ids: `[views]`, a checksum of the example that each view shows.
      features: of each view.
      inputs: each view's samples, without segments, from which its features can be recomputed.
    """

    labels: np.ndarray
    example_ids: np.ndarray
    features: Features
    inputs: Sequence[Segments]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.labels.tolist()))

    def merge_with(self, newer: "Enrollment") -> "Enrollment":
        """Returns the examples of both. One that both have keeps the label and views of `newer`."""
        rows = np.flatnonzero(~np.isin(self.example_ids, newer.example_ids))
        return Enrollment(
            np.concatenate([self.labels[rows], newer.labels]),
            np.concatenate([self.example_ids[rows], newer.example_ids]),
            Features(
                *map(
                    np.concatenate,
                    zip(self.features.select_rows(rows), newer.features, strict=True),
                )
            ),
            [*(self.inputs[row] for row in rows.tolist()), *newer.inputs],
        )

    def compute_probabilities(self, features: Features) -> np.ndarray:
        """Returns `[signals, classes]`. A row sums to the probability of any enrolled class."""
        norms = np.stack(
            [
                np.linalg.norm(features.compute_distances(examples).min(1) / tolerances, axis=1)
                for examples, tolerances in self._class_models
            ],
            1,
        )
        memberships = expit((_BOUNDARY - norms) / _BOUNDARY_WIDTH)
        # Where classes overlap, each takes a share by its Gaussian likelihood.
        log_volumes = np.log([tolerances for _, tolerances in self._class_models]).sum(1)
        shares = softmax(np.log(memberships + 1e-30) - norms**2 * _BOUNDARY - log_volumes, axis=1)
        return memberships.max(1, keepdims=True) * shares

    @cached_property
    def _class_models(self) -> list[tuple[Features, np.ndarray]]:
        """The views and the tolerances `[4]` of each class."""
        models = []
        for label in self.classes:
            examples, ids = (
                self.features.select_rows(rows := self.labels == label),
                self.example_ids[rows],
            )
            distances = examples.compute_distances(examples)
            distances[ids[:, None] == ids] = np.inf
            nearest = np.nan_to_num(distances.min(1), posinf=0)
            # The fewer the examples, the further a new signal lies from the nearest.
            min_tolerances = _MIN_TOLERANCES * max(_FULL_EXAMPLE_COUNT / len(set(ids)), 1) ** (
                1 / 3
            )
            tolerances = np.quantile(nearest, _TOLERANCE_QUANTILE, axis=0).clip(min_tolerances)
            tolerances[0] = min(tolerances[0], _MAX_EMBEDDING_TOLERANCE)
            models.append((examples, tolerances))
        return models
