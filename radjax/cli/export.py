"""The `radjax export` command."""

from absl import flags

from radjax.cli.arguments import Arguments, validate_arguments
from radjax.errors import require
from radjax.output.text import escape_control_characters

USAGE = "--model=NAME|DIR --output=FILE"


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("model", None, "A shipped model, or a model or run directory.", flag_values)
    flags.DEFINE_string("output", None, "A new file, for `jax.export.deserialize`.", flag_values)


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    validate_arguments(flag_values, arguments, "model", "output")
    require(not arguments.overrides, "export has no config; leave out --config.KEY")
    from radjax.commands.export import export

    signal, length = export(flag_values.model, flag_values.output).in_avals
    path = escape_control_characters(flag_values.output)
    print(f"wrote {path}, which takes {signal.str_short()} and {length.str_short()}")
    return 0
