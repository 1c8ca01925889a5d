"""Formats results as a table, JSON or CSV, yielding the text of each result as it arrives."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import fields

import numpy as np

from radjax.analysis.records import SI_FIELD_NAMES, UNIT_EXPONENTS, Component, Result
from radjax.output.text import escape_control_characters, sanitize_csv_cell

_SI_PREFIXES = {-3: "n", -2: "u", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}
# A table with at least this many results ends by suggesting `radjax emitters`.
_EMITTERS_HINT_MIN_RESULTS = 50
# The table shows the family if its confidence reaches this value and the label's does not.
_FAMILY_CONFIDENCE_THRESHOLD = 0.7
_COMPONENT_INDENT = " " * 14  # The indent aligns a component's line with the duration column.
_SIGNIFICANT_DIGITS = {"carrier": 7, "tones": 6}  # Other parameters have 4 digits.


def format_results_table(results: Iterable[Result]) -> Iterator[str]:
    """Yields the lines of a table for each file.

    Values are in seconds and Hz if the sample rate is known, and otherwise in samples and
    normalised frequency.
    """
    heading, result_count = None, 0
    for result in results:
        result_count += 1
        if result.start_s is None:
            values = [f"{result.start}", f"{result.length}"]
            values += [f"{result.frequency:.4f}", f"{result.bandwidth:.4f}"]
            names = ["start", "samples", "cycles/sample", "bandwidth"]
        else:
            values = [
                format_si_value(result.start_s, "s", 7),
                format_si_value(result.duration_s, "s", 4),
            ]
            values += [format_si_value(result.frequency_hz, "Hz", 7)]
            values += [format_si_value(result.bandwidth_hz, "Hz", 3)]
            names = ["start", "duration", "centre", "bandwidth"]
        location = result.location
        if heading != (result.file, [*location, *names]):
            title = (
                escape_control_characters(result.file)
                if heading is None
                else f"\n{escape_control_characters(result.file)}"
            )
            heading = (result.file, [*location, *names])
            header = _format_row([*location], [*names, "band SNR"], "label", "confidence")
            yield f"{title}\n{header}"
        values.append("-" if result.band_snr_db is None else f"{result.band_snr_db:.1f} dB")
        confidence = f"{result.confidence:.3f}"
        if result.confidence < _FAMILY_CONFIDENCE_THRESHOLD <= result.family_confidence:
            family = escape_control_characters(result.family)
            confidence += f"  (family {family} {result.family_confidence:.3f})"
        confidence += "  (shortened)" * result.shortened
        yield _format_row(
            [str(part) for part in location.values()], values, result.label, confidence
        )
        for component in result.components or ():
            if values := [
                _format_parameter(name, component) for name in UNIT_EXPONENTS if name in component
            ]:
                label = escape_control_characters(component["label"])
                yield f"{_COMPONENT_INDENT}{label}: {', '.join(values)}"
    if result_count >= _EMITTERS_HINT_MIN_RESULTS:
        yield f"\n{result_count:,} signals; `radjax emitters` sorts them into emitters."


def format_results_json(results: Iterable[Result]) -> Iterator[str]:
    """Yields one line of JSON for each result, without the fields that are None."""
    for result in results:
        alternatives = [{"label": label, "confidence": score} for label, score in result.runners_up]
        yield json.dumps(result.known() | {"runners_up": alternatives})


def format_results_csv(results: Iterable[Result], parameters: bool = False) -> Iterator[str]:
    """Yields a CSV header line, and then one line for each result.

    If `parameters` is True, there are also columns for the parameters of the first two components.
    The names of the second component's columns end in `_2`.
    """
    columns = [field.name for field in fields(Result) if field.name != "components"]
    names = [
        each
        for name in UNIT_EXPONENTS
        for each in (name, SI_FIELD_NAMES.get(name))
        if each and parameters
    ]
    columns += [name + suffix for suffix in ("", "_2") for name in names]
    yield ",".join(columns)
    for result in results:
        alternatives = "; ".join(f"{label} {score:.3f}" for label, score in result.runners_up)
        cells = vars(result) | {"runners_up": alternatives}
        for suffix, component in zip(("", "_2"), result.components or (), strict=False):
            cells |= {name + suffix: component.get(name) for name in names}
        yield format_csv_row(cells.get(column) for column in columns)


def format_csv_row(cells: Iterable[object]) -> str:
    """Returns one line of CSV, in which no text can be evaluated by a spreadsheet."""
    line = io.StringIO()
    csv.writer(line).writerow(map(sanitize_csv_cell, cells))
    return line.getvalue().removesuffix("\r\n")


def _format_parameter(name: str, component: Component) -> str:
    """Returns the name and value of a component's parameter, in SI units if it has them."""
    value, si_value = component[name], component.get(SI_FIELD_NAMES.get(name, ""))
    digits = _SIGNIFICANT_DIGITS.get(name, 4)
    if name == "explained":
        text = f"{100 * value:.0f} %"
    elif not UNIT_EXPONENTS[name]:
        text = str(value)
    elif si_value is None:
        text = " / ".join(f"{each:.{digits}g}" for each in np.ravel(value))
    elif name == "slope":
        slope, time_unit = (si_value / 1e6, "us") if abs(si_value) >= 1e6 else (si_value, "s")
        text = f"{format_si_value(slope, 'Hz', digits)}/{time_unit}"
    else:
        unit = "s" if UNIT_EXPONENTS[name] > 0 else "Hz"
        text = " / ".join(format_si_value(each, unit, digits) for each in np.ravel(si_value))
    return f"{name.replace('_', ' ')} {text}"


def _format_row(location: list[str], values: list[str], label: str, confidence: str) -> str:
    cells = [f"{escape_control_characters(part):>7}" for part in location]
    cells += [f"{value:>{width}}" for value, width in zip(values, (12, 9, 13, 9, 8), strict=True)]
    return "  ".join([*cells, f"{escape_control_characters(label):12}", confidence])


def format_si_value(value: float | None, unit: str, digits: int) -> str:
    """Returns `value` with `digits` significant digits and an SI prefix, such as "433.9 MHz".

    Prefixes above 1 (k, M and G) are used only if `unit` is "Hz".
    """
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    prefix_power = min(max(int(exponent) // 3, -3), 3 * (unit == "Hz"))
    scaled = float(mantissa) * 10.0 ** (int(exponent) - 3 * prefix_power)
    return f"{scaled:.{digits}g} {_SI_PREFIXES[prefix_power]}{unit}"
