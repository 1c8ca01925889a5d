"""Conversion of table columns to pulse measurements, by conventional headers and units."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from radjax import labels
from radjax.errors import InputError, require
from radjax.readers.csv import reject_ambiguous_separators
from radjax.readers.settings import FREQUENCY_UNIT_SCALES, TIME_UNIT_SCALES

# Each header maps to a `[pulses]` array of numbers, or of objects such as the text of cells.
Columns = Mapping[str, np.ndarray]

SAMPLES_UNIT = "samples"
TIME_UNITS = ("s", "ms", "us", "ns", "ps", SAMPLES_UNIT)
# These parameters distinguish pulses that have the same label.
VARIANT_PARAMETERS = ("slope", "chips", "code")
_ANGLE_SCALES = {"deg": 1.0, "degree": 1.0, "degrees": 1.0, "°": 1.0, "rad": 180 / np.pi}
_DECIBEL_SCALES = dict.fromkeys(("db", "dbm", "dbw", "dbfs", "dbuv", "dbμv"), 1.0)
# Each quantity maps to its header names (lower case, without spaces, least ambiguous first) and to
# the scale factors of its units.
_QUANTITIES: dict[str, tuple[str, Mapping[str, float]]] = {
    "time": (
        "toa toas timeofarrival arrivaltime arrivaltimes arrival pulsetoa start starttime tstart "
        "pulsestart pulsetime time times timestamp t",
        TIME_UNIT_SCALES,
    ),
    "frequency": (
        "frequency freq rf cf fc radiofrequency centerfrequency centrefrequency centerfreq "
        "centrefreq carrierfrequency carrierfreq carrier rffrequency rffreq pulsefrequency f",
        FREQUENCY_UNIT_SCALES,
    ),
    "width": ("pw pulsewidth width duration pulseduration pulselength pd length", TIME_UNIT_SCALES),
    "level": (
        "amplitude amp pa pulseamplitude ampl level power peakpower snr rssi",
        _DECIBEL_SCALES,
    ),
    "angle": ("aoa doa angleofarrival directionofarrival angle azimuth az bearing", _ANGLE_SCALES),
    "bandwidth": ("bandwidth bw", FREQUENCY_UNIT_SCALES),
    "modulation": ("modulation mop waveform modulationtype", {}),
    "truth": ("trueemitter emitter emitterid emitterlabel truth radarid label labels class", {}),
}
# These result columns identify a recording. Each recording has its own time base.
_LOCATION_COLUMNS = ("file", "member", "channel", "row")
_WAVEFORM_NAMES = {
    name.casefold() for name in (*labels.PAPER_WAVEFORMS, "CW", "NLFM", "BARKER", "FSK")
}
# A timestamp of at least this value may have more digits than a float64 holds.
_MIN_EPOCH_TIME = 1e9
_MISSING_VALUES = ("", "na", "n/a", "null", "none", "-", "#n/a")


class RowError(InputError):
    """An error in the table row `index`, which counts from 0."""

    def __init__(self, index: int, detail: str) -> None:
        super().__init__(f"row {index} (counted from 0) {detail}")
        self.index, self.detail = index, detail


class TextColumns(dict[str, np.ndarray]):
    """Columns from a text file, with the line number at which each row starts."""

    def __init__(self, columns: Columns, line_numbers: Sequence[int]) -> None:
        super().__init__(columns)
        self.line_numbers = np.array(line_numbers)


class ColumnHeader(NamedTuple):
    quantity: str
    scale: float | None  # This converts the header's unit, if any, to seconds, Hz or degrees.
    rank: int  # This is the index of the header name in `_QUANTITIES`; lower is preferred.


@dataclass(frozen=True, kw_only=True)
class Pulses:
    """Measurements of pulses that share a time base, as arrays with one entry per pulse.

    A measurement is None if no pulse has it. Otherwise, missing values are NaN.
    """

    row_indices: np.ndarray  # These are zero-based row indices in the source table.
    time: np.ndarray
    # One second in the unit of `time`, or None if the unit is samples at an unknown rate.
    time_units_per_second: float | None = None
    frequency: np.ndarray | None = None
    bandwidth: np.ndarray | None = None  # The unit is that of `frequency`.
    width: np.ndarray | None = None
    level: np.ndarray | None = None
    angle: np.ndarray | None = None  # This is the angle of arrival in degrees.
    label: np.ndarray | None = None  # This is the name of the modulation.
    # The `[pulses, parameters]` modulation variant: the sweep direction and the code.
    variant: np.ndarray | None = None
    # The quantities whose unit is known, such as `frequency` in Hz and `width` in seconds.
    si_unit_quantities: frozenset[str] = frozenset()
    # The file, member, channel and row of the recording, as in `Result`.
    location: dict[str, Any] = field(default_factory=dict)

    def select_pulses(self, index: np.ndarray) -> "Pulses":
        """Returns the pulses that `index`, an array of indices or a boolean mask, selects."""
        arrays = {
            name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)
        }
        selected: dict[str, Any] = {name: array[index] for name, array in arrays.items()}
        return replace(self, **selected)


def parse_column_header(text: str) -> ColumnHeader | None:
    """Returns the quantity and unit scale of a header, or None if it is not recognised.

    Examples of `text` are `toa_us`, `RF (MHz)` and `pulseWidthNs`.
    """
    # The text is several headers that were not split.
    if re.search(r"^[,;|\t]|[,;|\t]$|[)\]}]\s*\S", text):
        return None
    name, _, bracketed = re.sub(r"[\[{]", "(", text.strip("#% \t")).partition("(")
    words = re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])|°", re.sub("(?i)hz", "hz", name))
    normalized = "".join(word.lower() for word in words if word.lower() != "in")
    bracketed = bracketed.strip(")]} ").lower().removeprefix("in ")
    for quantity, (spellings, units) in _QUANTITIES.items():
        for rank, spelling in enumerate(spellings.split()):
            unit = normalized.removeprefix(spelling)
            if normalized == spelling:
                return ColumnHeader(quantity, units.get(bracketed), rank)
            is_plural = unit == "s" and words[-1].lower() != "s"
            is_count_unit = unit in (SAMPLES_UNIT, "sample", "ticks") and units is TIME_UNIT_SCALES
            if unit != normalized and not is_plural and (unit in units or is_count_unit):
                return ColumnHeader(quantity, units.get(unit), rank)
    return None


def parse_pulses(columns: Columns, time_unit: str | None = None) -> Iterator[Pulses]:
    """Yields one `Pulses` for a table, or one per recording for a table of `classify` results.

    Args:
      columns: the `[pulses]` arrays of the table, keyed by header.
      time_unit: one of `TIME_UNITS`, for arrival times whose header has no unit.
    """
    try:
        yield from _group_by_recording(columns, time_unit)
    except RowError as error:
        if not isinstance(columns, TextColumns):
            raise
        raise InputError(f"line {columns.line_numbers[error.index]} {error.detail}") from None


def _group_by_recording(columns: Columns, time_unit: str | None) -> Iterator[Pulses]:
    row_count = len(next(iter(columns.values()), ()))
    are_results = {"label", "confidence"} <= columns.keys()
    location_columns = [name for name in _LOCATION_COLUMNS if are_results and name in columns]
    if not location_columns:
        yield from [_build_pulses(columns, np.arange(row_count), time_unit)] if row_count else []
        return
    rows_by_location: dict[tuple, list[int]] = {}
    for row, location in enumerate(zip(*(columns[name] for name in location_columns), strict=True)):
        rows_by_location.setdefault(location, []).append(row)
    for location, rows in rows_by_location.items():
        pulses = _build_pulses(
            {name: column[rows] for name, column in columns.items()}, np.array(rows), time_unit
        )
        location_fields = {
            name: value
            for name, value in zip(location_columns, location, strict=True)
            if value not in ("", None)
        }
        yield replace(pulses, location=location_fields)


def find_ground_truth_header(columns: Columns) -> str | None:
    """Returns the header of the ground-truth emitter column of `columns`, or None if absent.

    A `label` column qualifies only if it does not hold modulation names.
    """
    names = [
        name
        for name, _ in _find_quantity_columns(columns, "truth")
        if not _is_modulation_column(columns, name)
    ]
    return next(iter(names), None)


def _build_pulses(columns: Columns, row_indices: np.ndarray, time_unit: str | None) -> Pulses:
    """Returns the pulses in `columns`, whose rows are at `row_indices` in the source table."""

    def parse_quantity(quantity: str) -> Iterator[tuple[str, np.ndarray, float | None]]:
        for name, scale in _find_quantity_columns(columns, quantity):
            if np.isfinite(values := _parse_numeric_column(name, columns[name], row_indices)).any():
                yield name, values, scale

    candidates = {
        quantity: list(parse_quantity(quantity))
        for quantity in ("time", "frequency", "bandwidth", "width", "level", "angle")
    }
    require(
        candidates["time"],
        "the table has no column of arrival times; add one with the header `toa_s` or `toa_us`",
    )
    name, time, scale = candidates.pop("time")[0]
    if (is_missing := ~np.isfinite(time)).any():
        raise RowError(row_indices[is_missing.argmax()], f"has no {name!r}; remove it")
    if _are_dates(columns[name]):
        scale = 1.0
    elif time.min() >= _MIN_EPOCH_TIME and columns[name].dtype.kind != "f":
        time = _subtract_earliest_time(columns[name])
    in_samples = SAMPLES_UNIT in name.lower() or (name == "start" and "confidence" in columns)
    if time_unit:
        require(
            scale == TIME_UNIT_SCALES.get(time_unit) or not (scale or in_samples),
            f"{name!r} is not in {time_unit}; leave out --time_unit, or correct the header",
        )
        scale = TIME_UNIT_SCALES.get(time_unit)
    require(
        scale or time_unit or in_samples or {"start", "length"} <= columns.keys(),
        f"the unit of {name!r} cannot be told; pass --time_unit as one of {', '.join(TIME_UNITS)}",
    )
    units_per_second = scale and 1 / scale
    # `classify` results give times in samples, and both widths give the sample rate.
    if [name for name, *_ in candidates["width"]] == ["duration_s", "length"]:
        (_, seconds, _), (_, samples, _) = candidates["width"]
        time, units_per_second = (
            time * (sample_rate := float(np.nanmedian(samples / seconds))),
            sample_rate,
        )

    preferred = {quantity: options[0] for quantity, options in candidates.items() if options}
    in_si_units = frozenset(quantity for quantity, (*_, scale) in preferred.items() if scale)
    if ("bandwidth" in in_si_units) != ("frequency" in in_si_units):
        preferred.pop("bandwidth", None)
    measurements: dict[str, Any] = {
        quantity: values * (scale or 1) for quantity, (_, values, scale) in preferred.items()
    }
    label_columns = [
        name
        for name, _ in (
            *_find_quantity_columns(columns, "modulation"),
            *_find_quantity_columns(columns, "truth"),
        )
    ]
    label = next((name for name in label_columns if _is_modulation_column(columns, name)), None)
    measurements["label"] = label and np.strings.strip(columns[label].astype(str))
    if label and (names := [name for name in VARIANT_PARAMETERS if name in columns]):
        numbers = {name: _parse_numeric_column(name, columns[name], row_indices) for name in names}
        numbers["slope"] = np.sign(numbers.get("slope", 0.0 * row_indices))
        measurements["variant"] = np.nan_to_num(np.column_stack(list(numbers.values())))
    return Pulses(
        row_indices=row_indices,
        time=time,
        time_units_per_second=units_per_second,
        si_unit_quantities=in_si_units,
        **measurements,
    )


def _find_quantity_columns(names: Iterable[str], quantity: str) -> list[tuple[str, float | None]]:
    """Returns the header and unit scale of each column of `quantity`, those with a unit first."""
    matches = [
        (name, header)
        for name in names
        if (header := parse_column_header(name)) and header.quantity == quantity
    ]
    matches.sort(key=lambda match: (match[1].scale is None, match[1].rank))
    return [(name, header.scale) for name, header in matches]


def _is_modulation_column(columns: Columns, name: str) -> bool:
    if _find_quantity_columns([name], "modulation"):
        return True
    if name.strip().lower() not in ("label", "labels", "class"):
        return False
    components = {
        component
        for cell in columns[name][:1000]
        for component in labels.normalize_label(str(cell))
    }
    return "confidence" in columns or bool(components & _WAVEFORM_NAMES)


def _are_dates(cells: np.ndarray) -> bool:
    return cells.dtype.kind == "M" or bool(re.match(r"\s*\d{4}-\d\d-", str(cells[0])))


def _subtract_earliest_time(cells: np.ndarray) -> np.ndarray:
    """Returns the times in `cells` relative to the earliest, subtracted in decimal arithmetic.

    A float64 would round nanoseconds since 1970 to multiples of 256.
    """
    times = np.array([Decimal(str(cell).replace(",", ".")) for cell in cells])
    return (times - times.min()).astype(float)


def _parse_numeric_column(name: str, cells: np.ndarray, row_indices: np.ndarray) -> np.ndarray:
    """Returns `cells` as floats, with NaN for blank or infinite cells and seconds for dates."""
    if cells.dtype.kind == "O":
        reject_ambiguous_separators([list(map(str, cells[:: len(cells) // 500 + 1]))], "")
    if _are_dates(cells):
        # NumPy warns about dates that have a time zone.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            dates = cells.astype("datetime64[ns]")
            return (dates - np.nanmin(dates)) / np.timedelta64(1, "s")
    try:
        values = cells.astype(float)
    except (ValueError, TypeError):
        values = np.array(
            [
                _parse_numeric_cell(name, *cell_and_row)
                for cell_and_row in zip(cells, row_indices, strict=True)
            ]
        )
    return np.where(np.isfinite(values), values, np.nan)


def _parse_numeric_cell(name: str, cell: object, row_index: int) -> float:
    text = str(cell).strip().replace("\N{MINUS SIGN}", "-")
    try:
        return np.nan if text.lower() in _MISSING_VALUES else float(text.replace(",", "."))
    except ValueError:
        raise RowError(
            row_index, f"has {text[:40]!r} as {name!r}, not a number; correct it"
        ) from None
