"""Parsing of sample rate and centre frequency from named scalars, attributes and text lines."""

import math
import re
from collections.abc import Iterable

from radjax.errors import require

# These settings hold a sample rate in Hz.
_SAMPLE_RATE_NAMES = ("samplerate", "samprate", "samplingrate", "samplingfrequency", "fs")
_SAMPLE_PERIOD_NAMES = (  # These oscilloscope settings hold a sample period in seconds.
    *("xdelta", "xinc", "tinc", "increment", "hresolution"),
    *("sampleinterval", "timeinterval", "tinterval", "samplingperiod", "sampleperiod"),
)
# These settings hold a centre frequency in Hz.
_CENTRE_FREQUENCY_NAMES = ("inputcenter", "centerfrequency", "centrefrequency", "centerfreq")
_KEYSIGHT_NAMES = ("inputzoom", "xdomain")
# Each ambiguous name applies only if a text header has none of the specific names it maps to.
_FALLBACK_NAMES = {
    "clock": _SAMPLE_RATE_NAMES + _SAMPLE_PERIOD_NAMES,
    "frequency": _CENTRE_FREQUENCY_NAMES,
}
_FREQUENCY_DOMAIN = 1  # Keysight's `XDomain` is 1 for frequency and 2 for time.
_SETTING_PATTERN = re.compile(
    r"(ch\d+[_ ])?(?P<name>[^\d(\[]{1,40}?) *([(\[](?P<bracketed>\D{1,8})[)\]])?[:=,;\s]+"
    r"(?P<value>\+?\d+[.,]?\d*(e[-+]?\d+)?)[, ]*(?P<unit>\D{0,8})"
)
# These tables map lower-case units to factors for Hz and seconds. The prefix "m" is mega for
# frequencies and milli for times.
FREQUENCY_UNIT_SCALES = {
    f"{prefix}{unit}": scale
    for prefix, scale in {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}.items()
    for unit in ("hz", "s/s", "sa/s", "sps")
}
TIME_UNIT_SCALES = {
    f"{prefix}{second}": scale
    for scale, prefixes in {
        1.0: ("",),
        1e-3: ("m", "milli"),
        1e-6: ("u", "\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}", "micro"),
        1e-9: ("n", "nano"),
        1e-12: ("p", "pico"),
    }.items()
    for prefix in prefixes
    for second in ("s", "sec", "secs", "second", "seconds")
}


def normalize_name(name: str) -> str:
    """Returns the canonical lower-case form of `name`, or "" if it is not a known setting."""
    normalized = re.sub(r"[\W_]|\b(hz|s)\b|_hz$", "", re.split(r"[./]", name)[-1].lower())
    return (
        normalized
        if normalized
        in (*_SAMPLE_RATE_NAMES, *_SAMPLE_PERIOD_NAMES, *_CENTRE_FREQUENCY_NAMES, *_KEYSIGHT_NAMES)
        else ""
    )


def parse_lines(lines: Iterable[str]) -> list[tuple[str, float]]:
    """Returns the name and value, in Hz or seconds, of each setting in a text header's `lines`."""
    parsed = list(filter(None, map(_parse_line, lines)))
    names = {name for name, _ in parsed}
    aliases = {name: group[0] for name, group in _FALLBACK_NAMES.items() if names.isdisjoint(group)}
    return [(aliases.get(name, name), value) for name, value in parsed]


def _parse_line(line: str) -> tuple[str, float] | None:
    """Returns the name and SI value in a line such as `Sample Rate (MHz): 2.5`, or None."""
    match = _SETTING_PATTERN.fullmatch(line.strip().lower())
    if not (match and (normalize_name(match["name"]) or match["name"] in _FALLBACK_NAMES)):
        return None
    name = normalize_name(match["name"]) or match["name"]
    unit = match["unit"] or match["bracketed"]
    scale = (
        (TIME_UNIT_SCALES if name in _SAMPLE_PERIOD_NAMES else FREQUENCY_UNIT_SCALES).get(unit)
        if unit
        else 1.0
    )
    return (name, float(match["value"].replace(",", ".")) * scale) if scale else None


def get_recording_fields(
    named_values: Iterable[tuple[str, float]], *, is_iq: bool
) -> dict[str, float | None]:
    """Returns the `sample_rate` and `frequency` fields of a `Recording`, in Hz.

    A field is None if no setting specifies it or if the settings conflict. Raises `InputError` if
    the settings describe a spectrum.

    Args:
      named_values: the name and the value, in Hz or seconds, of each setting.
      is_iq: whether the samples are complex. Real samples have no centre frequency.
    """
    values = [(normalize_name(name), value) for name, value in named_values]
    require(
        ("xdomain", _FREQUENCY_DOMAIN) not in values,
        "the file holds a spectrum, since XDomain is 1; save a recording or a time-domain trace",
    )
    positive = [(name, value) for name, value in values if 0 < value < math.inf]
    rates = [value for name, value in positive if name in _SAMPLE_RATE_NAMES]
    rates += [
        float(f"{1 / value:.12g}") for name, value in positive if name in _SAMPLE_PERIOD_NAMES
    ]
    # If InputZoom is 0, the signal was sampled at baseband without tuning.
    is_tuned = is_iq and ("inputzoom", 0) not in values
    centre_frequencies = [
        value for name, value in positive if name in _CENTRE_FREQUENCY_NAMES and is_tuned
    ]
    return {
        "sample_rate": _get_consistent_value(rates),
        "frequency": _get_consistent_value(centre_frequencies),
    }


def _get_consistent_value(values: list[float]) -> float | None:
    """Returns the first of `values` if it is finite and all are nearly equal, or else None."""
    is_consistent = values and math.isclose(min(values), max(values), rel_tol=1e-6)
    return values[0] if is_consistent and values[0] < math.inf else None
