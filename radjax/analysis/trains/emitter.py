"""The description of one emitter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from radjax.analysis.trains import intervals
from radjax.analysis.trains.scan import estimate_scan_period
from radjax.readers.pulses import Pulses
from radjax.readers.recording import FileLocationMixin

Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Emitter(FileLocationMixin):
    """One emitter: its pulses, its pulse repetition interval (PRI) pattern and its features."""

    file: str | None = None
    # `member`, `channel` and `row` are copied from the results that were sorted.
    member: str | None = None
    channel: int | None = None
    row: int | None = None
    # The emitter's index, from 0, in the order of the emitters' first pulses.
    emitter: int
    # The number of pulses.
    count: int
    # One of constant, jitter, stagger, dwell, sliding, wobble, irregular and unknown.
    pri_type: str
    # The mean PRI, in samples or in the table's time unit.
    pri: float | None = None
    pri_s: float | None = None
    # The PRI levels of a stagger or a dwell, in the unit of `pri`.
    levels: tuple[float, ...] | None = None
    levels_s: tuple[float, ...] | None = None
    # The minimum and maximum frequency, if the unit is unknown.
    frequency: Range | None = None
    frequency_hz: Range | None = None
    # The minimum and maximum pulse width, if the unit is unknown.
    width: Range | None = None
    width_s: Range | None = None
    # The circular mean of the angle of arrival.
    angle_deg: float | None = None
    # The period of the pulses' level as the antenna scans, in the unit of `pri`, if one shows.
    scan_period: float | None = None
    scan_period_s: float | None = None
    # The most frequent modulation.
    label: str | None = None
    # The row indices of its pulses in the table or the results, from 0.
    pulses: tuple[int, ...]

    @classmethod
    def from_pulses(cls, pulses: Pulses, emitter_index: int) -> "Emitter":
        """Returns the description of the emitter that transmitted `pulses`."""
        pri_type, pri, levels = intervals.classify_pri(pulses.time)
        fields: dict[str, Any] = {"pri_type": pri_type, "pri": pri, "levels": levels}
        scan_period = (
            None if pulses.level is None else estimate_scan_period(pulses.time, pulses.level)
        )
        fields["scan_period"] = scan_period
        if units_per_second := pulses.time_units_per_second:
            fields["scan_period_s"] = scan_period and scan_period / units_per_second
            fields["pri_s"] = pri and pri / units_per_second
            fields["levels_s"] = levels and tuple(level / units_per_second for level in levels)
        for name, si_name in {"frequency": "frequency_hz", "width": "width_s"}.items():
            if len(values := _select_finite(getattr(pulses, name))):
                key = si_name if name in pulses.si_unit_quantities else name
                fields[key] = (float(values.min()), float(values.max()))
        if len(angles := _select_finite(pulses.angle)):
            mean = np.angle(np.exp(1j * np.radians(angles)).sum(), deg=True)
            fields["angle_deg"] = float(mean % 360 if angles.min() >= 0 else mean)
        if pulses.label is not None:
            names, counts = np.unique(pulses.label, return_counts=True)
            fields["label"] = str(names[counts.argmax()]) or None
        rows = tuple(pulses.row_indices.tolist())
        return cls(emitter=emitter_index, count=len(rows), pulses=rows, **pulses.location, **fields)

    def known(self) -> dict[str, Any]:
        """Returns the fields that are not None, and always `pri`, which is None for one pulse."""
        return {
            name: value for name, value in vars(self).items() if value is not None or name == "pri"
        }


def _select_finite(values: np.ndarray | None) -> np.ndarray:
    return np.zeros(0) if values is None else values[np.isfinite(values)]
