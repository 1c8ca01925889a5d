"""A table of pulses together with its emitters."""

from dataclasses import dataclass, replace

import numpy as np

from radjax.analysis.trains.clusters import group_indices
from radjax.analysis.trains.emitter import Emitter
from radjax.analysis.trains.scores import compute_clustering_scores
from radjax.analysis.trains.sorting import assign_emitters
from radjax.readers.pulses import Columns, Pulses, find_ground_truth_header, parse_pulses


@dataclass(frozen=True)
class SortedTable:
    """The columns of a table as they were read, its pulses by recording, and their emitters."""

    columns: Columns
    recordings: list[Pulses]
    emitters: list[Emitter]
    # `[rows]` emitter index of each row, or -1 for clutter.
    emitter_indices: np.ndarray

    @classmethod
    def from_columns(
        cls, columns: Columns, file: str | None, time_unit: str | None
    ) -> "SortedTable":
        """Returns the table with the pulses of each recording sorted into emitters.

        Emitters are numbered consecutively across the recordings.

        Args:
          columns: the table's `[rows]` columns, by heading.
          file: the file name to report for pulses whose rows name none.
          time_unit: the unit of the arrival times, if their heading names none.
        """
        recordings = list(parse_pulses(columns, time_unit))
        emitters: list[Emitter] = []
        emitter_indices = np.full(sum(len(pulses.row_indices) for pulses in recordings), -1)
        for pulses in recordings:
            pulses = replace(pulses, location={"file": file} | pulses.location)
            for members in group_indices(assign_emitters(pulses)):
                emitter_indices[pulses.row_indices[members]] = len(emitters)
                emitters.append(Emitter.from_pulses(pulses.select_pulses(members), len(emitters)))
        return cls(columns, recordings, emitters, emitter_indices)

    def compute_scores(self) -> dict[str, float]:
        """Returns the clustering metrics by name, or {} if the table has no true emitters."""
        heading = find_ground_truth_header(self.columns) if len(self.emitter_indices) else None
        return (
            compute_clustering_scores(self.columns[heading].astype(str), self.emitter_indices)
            if heading
            else {}
        )
