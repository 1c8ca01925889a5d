"""The flags and the error handling of the commands that read recordings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from absl import flags

from radjax.cli.arguments import Arguments
from radjax.cli.streams import print_error, print_traceback
from radjax.errors import InputError, require

_STRING_FLAGS = {
    "datatype": "The type of raw samples: cf32_le, ci16_le, cu8, ...",
    "variable": "The array or column to read, or two as I,Q.",
    "layout": "A 2-D array's layout: rows, columns or iq.",
    "time_range": "Analyse only START,STOP, in seconds from the file's start.",
    "frequency_range": "Analyse only LOW,HIGH, in Hz, at a finer resolution.",
}
_FLOAT_FLAGS = {
    "sample_rate": "The sample rate in Hz. It overrides the file's.",
    "frequency": "The centre frequency in Hz.",
}


def define_input_flags(flag_values: flags.FlagValues, detector_help: str) -> None:
    """Defines `--model`, `--detector`, and a flag for each field of `InputOptions`."""
    flags.DEFINE_string(
        "model", "auto", "A shipped model, or a model or run directory.", flag_values
    )
    flags.DEFINE_string("detector", None, detector_help, flag_values)
    for name, text in _FLOAT_FLAGS.items():
        flags.DEFINE_float(name, None, text, flag_values=flag_values)
    for name, text in _STRING_FLAGS.items():
        flags.DEFINE_string(name, None, text, flag_values)
    flags.DEFINE_string("segments", "auto", "auto, whole, detect or annotations.", flag_values)


def define_format_flags(flag_values: flags.FlagValues, item_name: str) -> None:
    """Defines `--json` and `--csv`, for a command that prints a line for each `item_name`."""
    flags.DEFINE_bool("json", False, f"Print a JSON object for each {item_name}.", flag_values)
    flags.DEFINE_bool("csv", False, "Print CSV.", flag_values)


def get_input_flags(flag_values: flags.FlagValues, arguments: Arguments) -> dict[str, Any]:
    """Returns the fields of `InputOptions`. Raises `InputError` if there is a config override."""
    require(not arguments.overrides, "this command has no config; leave out --config.KEY")
    return {name: flag_values[name].value for name in (*_FLOAT_FLAGS, *_STRING_FLAGS, "segments")}


def get_output_format(flag_values: flags.FlagValues) -> str:
    """Returns `table`, `json` or `csv`."""
    require(
        not (flag_values.json and flag_values.csv),
        "--json and --csv are mutually exclusive; pass one",
    )
    return "json" if flag_values.json else "csv" if flag_values.csv else "table"


@contextmanager
def report_file_errors(file: str, failed_files: list[str]) -> Iterator[None]:
    """Prints an error in `file` and adds it to `failed_files`, so that the next file is read."""
    try:
        yield
    except (InputError, OSError) as error:
        failed_files.append(file)
        print_error(error)
    except Exception:
        failed_files.append(file)
        print_error(f"{file}: internal error in radjax")
        print_traceback()
