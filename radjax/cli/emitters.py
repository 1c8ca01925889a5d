"""The `radjax emitters` command."""

import sys

from absl import flags

from radjax.cli.arguments import Arguments
from radjax.cli.streams import print_error
from radjax.errors import InputError, require

USAGE = "FILE...|- [--json] [--plot=FILE] [--output=FILE] [--time_unit=us]"
_RECORDING_FLAGS = (
    "model",
    "datatype",
    "sample_rate",
    "frequency",
    "variable",
    "layout",
    "segments",
    "detector",
    "time_range",
    "frequency_range",
)


def define_flags(flag_values: flags.FlagValues) -> None:
    from radjax.cli import classify

    flags.DEFINE_bool("json", False, "Print a JSON object for each emitter.", flag_values)
    flags.DEFINE_string(
        "plot", None, "A new .png, .pdf or .svg of the pulses by emitter.", flag_values
    )
    flags.DEFINE_string(
        "output", None, "A new .csv of the pulses, with their emitter.", flag_values
    )
    flags.DEFINE_string(
        "time_unit", None, "The unit of a table's times: s, ms, us, ns, ps, samples.", flag_values
    )
    classify.define_flags(classify_flags := flags.FlagValues())
    for name in _RECORDING_FLAGS:
        flag_values[name] = classify_flags[name]


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    require(arguments.files, "no FILE was given; write `radjax emitters FILE...`")
    require(not arguments.overrides, "emitters has no config; leave out --config.KEY")
    require(
        len(arguments.files) == 1 or not (flag_values.plot or flag_values.output),
        f"--plot and --output take one file, got {len(arguments.files)}; run once for each file",
    )
    from radjax.analysis.writers import emitter_lines
    from radjax.commands.emitters import sort_pulses

    options = {
        name: flag_values[name].value for name in ("time_unit", "output", "plot", *_RECORDING_FLAGS)
    }
    has_failed = False
    for file in arguments.files:
        try:
            table = sort_pulses(file, **options)
        except InputError as error:  # Continue with the next file.
            has_failed = True
            print_error(error)
            continue
        json_lines = emitter_lines.format_emitter_json(table.emitters)
        for line in (
            json_lines if flag_values.json else emitter_lines.format_emitter_table(file, table)
        ):
            print(line, flush=True)
        if scores := table.compute_scores():
            print(
                emitter_lines.format_scores(scores),
                file=sys.stderr if flag_values.json else sys.stdout,
            )
    return int(has_failed)
