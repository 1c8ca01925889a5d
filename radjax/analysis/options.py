"""The flags with which `classify`, `survey` and `extract` read their input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from radjax.detection.segments import SEGMENTS
from radjax.errors import InputError, require
from radjax.output.files import check_plot_path
from radjax.readers import formats
from radjax.readers.array_layouts import LAYOUTS
from radjax.readers.interleaved import SampleEncoding
from radjax.readers.recording import require_valid_sample_rate

type Range = str | Sequence[float | None]


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """The flags of `classify`, `survey` and `extract`, which they take as keyword arguments."""

    datatype: str | None = None
    """The sample format of a raw file, as a SigMF datatype such as `ci16_le`."""
    sample_rate: float | None = None
    """The sample rate in Hz, which overrides the file's metadata."""
    frequency: float | None = None
    """The receiver's centre frequency in Hz, which overrides the file's metadata."""
    variable: str | None = None
    """The array or column that holds the samples, or two that hold I and Q: `I,Q`."""
    layout: str | None = None
    """The layout of a 2-D array: one pulse in each of its `rows` or `columns`, or `iq`."""
    segments: str = "auto"
    """How the recording is segmented into signals: `auto`, `whole`, `detect` or `annotations`."""
    time_range: Range | None = None
    """The times to analyse, in seconds from the file's start: `(2, 3.5)`, or `(2, None)`."""
    frequency_range: Range | None = None
    """The frequencies to analyse, in Hz, which include the receiver's frequency if it is known."""

    def validate_values(self, file_count: int) -> None:
        """Raises `InputError` if an option is invalid for `file_count` inputs. Reads no input."""
        require(file_count, "no input file was given; pass FILE..., or - for standard input")
        require(
            self.segments in SEGMENTS,
            f"--segments must be one of {', '.join(SEGMENTS)}, got {self.segments!r}",
        )
        require(
            self.layout in (None, *LAYOUTS),
            f"--layout must be one of {', '.join(LAYOUTS)}, got {self.layout!r}",
        )
        require_valid_sample_rate(self.sample_rate, "--sample_rate")
        require(
            self.frequency is None or 0 <= self.frequency < math.inf,
            f"--frequency must be finite and at least 0 Hz, such as 433.92e6, got {self.frequency}",
        )
        if self.datatype:
            SampleEncoding.from_datatype(self.datatype)
        self.get_read_flags()
        self.get_frequency_range()

    def get_read_flags(self) -> formats.Flags:
        """Returns the options that the readers take."""
        flags = formats.Flags(*(getattr(self, name) for name in formats.Flags._fields))
        return flags._replace(time_range=_parse_range(self.time_range, "time_range", "2,3.5"))

    def get_frequency_range(self) -> tuple[float, float] | None:
        """Returns the lower and upper frequency in Hz, which are infinite if they were omitted."""
        return _parse_range(self.frequency_range, "frequency_range", "118e6,118.5e6")


@dataclass(frozen=True, kw_only=True)
class Options(InputOptions):
    """The further flags of `radjax classify`."""

    parameters: bool = False
    """Whether to estimate each signal's `components`: its slope, code, symbol rate and so on."""
    annotate: bool = False
    """Whether to add the results to the recording's SigMF metadata."""
    plot: str | Path | None = None
    """The path of a new image file, for a spectrogram with the results drawn on it."""

    def validate_values(self, file_count: int) -> None:
        super().validate_values(file_count)
        if self.plot:
            require(
                file_count == 1,
                f"--plot draws one file, got {file_count}; classify each file separately",
            )
            check_plot_path(Path(self.plot))


def _parse_range(value: Range | None, name: str, example: str) -> tuple[float, float] | None:
    if value is None:
        return None
    message = f"--{name} must be two ascending numbers, such as {example}, got {value!r}"
    try:
        bounds = value.split(",") if isinstance(value, str) else value
        low, high = (
            default if bound is None or bound == "" else float(bound)
            for bound, default in zip(bounds, (-math.inf, math.inf), strict=True)
        )
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    require(low < high, message)
    return low, high
