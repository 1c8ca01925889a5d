"""The records that the pipeline reports for each signal."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from radjax.readers.recording import FileLocationMixin

# Maps each parameter of a component to its unit as a power of time: 1 for a duration, -1 for a
# frequency, -2 for a chirp rate and 0 for no unit.
UNIT_EXPONENTS = {
    **{"carrier": -1, "sweep": -1, "slope": -2, "period": 1},
    **{"chips": 0, "chip_length": 1, "code": 0, "tones": -1},
    **{"symbol_rate": -1, "deviation": -1, "explained": 0},
}
# The parameters that are absolute frequencies, which depend on the receiver's centre frequency. All
# other frequencies are differences.
ABSOLUTE_FREQUENCY_FIELDS = ("carrier", "tones")
_SI_SUFFIXES = {1: "_s", -1: "_hz", -2: "_hz_per_s"}
# Maps each parameter that has a unit to the name of its field in SI units, such as `carrier_hz`.
SI_FIELD_NAMES = {
    name: name + _SI_SUFFIXES[power] for name, power in UNIT_EXPONENTS.items() if power
}

Component = dict[str, Any]


class Skipped(NamedTuple):
    """A notice that part of the input was skipped: an error if `is_error`, or else a warning."""

    reason: str  # The message states the cause and then the remedy.
    is_error: bool = False


@dataclass(frozen=True, kw_only=True)
class Result(FileLocationMixin):
    """One signal: its extent in time and frequency, its SNR and its predicted label."""

    file: str
    member: str | None = None  # The recording within an archive, or the column of a table.
    channel: int | None = None
    row: int | None = None
    start: int  # The offset in samples from the start of the file or row.
    length: int
    # The fields in seconds and Hz are None if the sample rate is unknown.
    start_s: float | None = None
    duration_s: float | None = None
    frequency: float  # The normalised centre frequency, relative to 0 Hz of the recording.
    bandwidth: float
    # This includes the receiver's centre frequency, if it is known.
    frequency_hz: float | None = None
    bandwidth_hz: float | None = None
    snr_db: float  # The noise is that of the whole sampled band.
    label: str
    confidence: float
    runners_up: tuple[tuple[str, float], ...] = ()
    shortened: bool = False  # True if the pulse exceeded the model's maximum length.
    family: str  # The label's family, such as PSK for QPSK.
    family_confidence: float  # The total probability of the labels in `family`.
    # The detector's score from 0 to 1, or None if the segment is an annotation or a whole
    # recording.
    detection_score: float | None = None
    band_snr_db: float | None = None  # The noise is that within `bandwidth`.
    power_dbfs: float | None = None  # This is None if the file's format has no full scale.
    datetime: str | None = None  # The UTC time of `start` in ISO 8601, if it is known.
    # The estimated parameters of each component of the label, if `parameters` was requested.
    components: list[Component] | None = None

    def known(self) -> dict[str, Any]:
        """Returns a dict of the fields that are not None."""
        return {name: value for name, value in vars(self).items() if value is not None}


def add_si_unit_fields(
    component: Component, sample_rate: float | None, centre_frequency: float | None
) -> Component:
    """Returns a copy of `component` in which each value is followed by its value in SI units.

    Args:
      component: parameters in samples and normalised frequency.
      sample_rate: in Hz. If it is None or 0, no fields are added.
      centre_frequency: the receiver's frequency in Hz, which is added to absolute frequencies.
    """
    fields = {}
    for name, value in component.items():
        fields[name] = value
        if sample_rate and name in SI_FIELD_NAMES:
            offset = (centre_frequency or 0) * (name in ABSOLUTE_FREQUENCY_FIELDS)
            fields[SI_FIELD_NAMES[name]] = (
                np.multiply(value, float(sample_rate) ** -UNIT_EXPONENTS[name]) + offset
            ).tolist()
    return fields
