"""Inference of datatype, sample rate and centre frequency from recorders' file names."""

import logging
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

_NUMBER_PATTERN = r"\d+(?:[.,]\d+)?"
_TIMESTAMP_PATTERN = r"\d{8}_\d{6}Z?"
# SatDump writes the sample rate and the centre frequency after a timestamp.
_SATDUMP_PATTERN = r"\d-\d+_(?P<sample_rate>\d+)SPS_(?P<frequency>\d+)Hz"
_TOKEN_PATTERNS = {  # These tokens are matched anywhere in a file name, as in rtl_433.
    "sample_rate": rf"(?<![^\W_])({_NUMBER_PATTERN}(?:k|[mg]?(?=sps)))(sps)?(?![^\W_])",
    "frequency": rf"(?<![^\W_])({_NUMBER_PATTERN}(?:m|[kg]?(?=Hz)))(Hz)?(?![^\W_])",
}
_SI_PREFIX_SCALES = {"k": 1e3, "m": 1e6, "g": 1e9}
_MAX_SIDECAR_BYTES = 4096  # A PortaPack sidecar file has only a few short lines.

_log = logging.getLogger(__name__)


class _Convention(NamedTuple):
    program: str | None  # This is None for a self-describing suffix, whose use is not logged.
    pattern: str  # This regular expression may have the groups `frequency` and `sample_rate`.
    datatype: str | None = None
    # If set, the values are read from the sidecar file with this suffix instead of the groups.
    sidecar_suffix: str | None = None


_CONVENTIONS = (  # For each parameter, the first matching convention takes precedence.
    # SatDump writes IQ samples, even with suffixes that otherwise denote real samples.
    _Convention("SatDump", rf"{_SATDUMP_PATTERN}\.f32$", "cf32_le"),
    _Convention("SatDump", rf"{_SATDUMP_PATTERN}\.s16$", "ci16_le"),
    _Convention("SatDump", rf"{_SATDUMP_PATTERN}\.s8$", "ci8"),
    _Convention("SatDump", _SATDUMP_PATTERN),
    _Convention(None, r"\.(cf32|fc32|cfile)$", "cf32_le"),
    _Convention(None, r"\.(cf64|fc64)$", "cf64_le"),
    _Convention(None, r"\.cs32$", "ci32_le"),
    _Convention(None, r"\.(cs16|ci16|sc16)$", "ci16_le"),
    _Convention(None, r"\.cu16$", "cu16_le"),
    _Convention(None, r"\.(cs8|ci8|sc8)$", "ci8"),
    _Convention(None, r"\.cu8$", "cu8"),
    _Convention(None, r"\.f32$", "rf32_le"),
    _Convention(None, r"\.s16$", "ri16_le"),
    _Convention("bladeRF", r"\.sc16q11$", "ci16_le"),
    _Convention("PortaPack", r"\.c16$", "ci16_le", ".TXT"),
    _Convention("PortaPack", r"\.c8$", "ci8", ".TXT"),
    # URH counts the bits of I and Q together, and writes a decimal point as an underscore.
    _Convention("URH", r"\.complex$", "cf32_le"),
    _Convention("URH", r"\.complex32s$", "ci16_le"),
    _Convention("URH", r"\.complex32u$", "cu16_le"),
    _Convention("URH", r"\.complex16s$", "ci8"),
    _Convention("URH", r"\.complex16u$", "cu8"),
    _Convention(
        "URH", r"-(?P<frequency>\d+(_\d+)?[kmg]?)Hz-(?P<sample_rate>\d+(_\d+)?[kmg]?)Sps\b"
    ),
    _Convention(
        "Gqrx", rf"gqrx_{_TIMESTAMP_PATTERN}_(?P<frequency>\d+)_(?P<sample_rate>\d+)_fc", "cf32_le"
    ),
    _Convention(
        "SigDigger",
        rf"sigdigger_({_TIMESTAMP_PATTERN}_)?(?P<sample_rate>\d+)_(?P<frequency>\d+)_float32_iq",
        "cf32_le",
    ),
    # The `_AF.wav` and `audio_` files of these programs hold demodulated audio, which has no centre
    # frequency.
    _Convention(
        "SDR# and HDSDR", rf"{_TIMESTAMP_PATTERN}_(?P<frequency>{_NUMBER_PATTERN}[kmg]?)Hz(?!_AF)"
    ),
    _Convention("SDR++", rf"baseband_(?P<frequency>{_NUMBER_PATTERN}[kmg]?)Hz"),
)


class SampleParameters(NamedTuple):
    """The datatype, sample rate (Hz) and centre frequency (Hz) of samples, or None if unknown."""

    datatype: str | None = None
    sample_rate: float | None = None
    frequency: float | None = None


def infer_missing_parameters(
    path: Path, known: SampleParameters, *, quiet: bool = False
) -> SampleParameters:
    """Returns `known` with its None fields inferred from the file name of `path`, if possible.

    The inferred values are logged unless `quiet` is True.
    """
    values, inferred_flags = known._asdict(), {}
    for program, datatype, groups in _match_conventions(path):
        parsed_values = {name: _parse_hertz(text) for name, text in groups.items() if text}
        for name, value in ({"datatype": datatype} | parsed_values).items():
            if value and values[name] is None:
                values[name] = value
                inferred_flags[f"--{name}={value:{'' if name == 'datatype' else '.12g'}}"] = program
    if not quiet and (programs := " and ".join(sorted(set(filter(None, inferred_flags.values()))))):
        _log.info(
            f"{path}: inferred {' '.join(inferred_flags)} from the file name, by the convention "
            f"of {programs}"
        )
    return SampleParameters(**values)


def _match_conventions(path: Path) -> Iterator[tuple[str | None, str | None, dict[str, str]]]:
    """Yields the program, datatype and unparsed values of each convention that `path` matches."""
    for program, pattern, datatype, sidecar_suffix in _CONVENTIONS:
        if match := re.search(pattern, path.name, re.IGNORECASE):
            groups = (
                _read_sidecar(path.with_suffix(sidecar_suffix))
                if sidecar_suffix
                else match.groupdict()
            )
            yield program, datatype, groups
    yield "rtl_433", None, _parse_tokens(path.name)


def _parse_tokens(name: str) -> dict[str, str]:
    """Returns the sample rate and centre frequency among the tokens of a file name."""
    rates, frequencies = (
        list(re.finditer(pattern, name, re.I)) for pattern in _TOKEN_PATTERNS.values()
    )
    if len(rates) > 1:  # `2Msps` is a sample rate, whereas `10k` may be a count.
        rates = [rate for rate in rates if rate[2]] or rates
    pairs = list(product(rates, frequencies))
    if len(pairs) > 1:  # Only a frequency directly before a rate is unambiguous.
        pairs = [(rate, centre) for rate, centre in pairs if centre.end() + 1 == rate.start()]
    if pairs:
        return {key: token[1] for key, token in zip(_TOKEN_PATTERNS, pairs[0], strict=True)}
    # A lone `250k`, `20M` or `5MHz` may be a bandwidth.
    return {"sample_rate": rates[0][1]} if rates and rates[0][2] else {}


def _read_sidecar(path: Path) -> dict[str, str]:
    """Returns the unparsed sample rate and frequency in the sidecar file `path`, if it exists."""
    for candidate in (path, path.with_suffix(path.suffix.lower())):
        if candidate.is_file():
            with candidate.open("rb") as file:
                matches = re.findall(
                    rb"(sample_rate|frequency)=(\d{1,12})\b", file.read(_MAX_SIDECAR_BYTES)
                )
            return {name.decode(): digits.decode() for name, digits in matches}
    return {}


def _parse_hertz(text: str) -> float:
    digits, scale = text.lower().rstrip("kmg"), _SI_PREFIX_SCALES.get(text[-1].lower(), 1)
    return round(float(re.sub("[_,]", ".", digits)) * scale, 3)
