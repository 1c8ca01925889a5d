"""The `radjax enroll` command."""

from absl import flags

from radjax.cli.arguments import Arguments
from radjax.errors import require
from radjax.output.text import escape_control_characters

USAGE = "FILE... --output=DIR [--model=auto]"


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "output", None, "A new model directory, or an enrolled one to add to.", flag_values
    )
    flags.DEFINE_string("model", None, "The model to extend. Default: auto.", flag_values)


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    require(
        arguments.files, "no FILE was given; pass annotated SigMF recordings or a labelled file"
    )
    require(flag_values.output, "--output is missing: the directory that receives the model")
    require(not arguments.overrides, "enroll has no config; leave out --config.KEY")
    from radjax.commands.enroll import enroll

    files = arguments.files[0] if len(arguments.files) == 1 else arguments.files
    enroll(files, flag_values.output, model=flag_values.model)
    print(escape_control_characters(f"wrote {flag_values.output}; pass it to classify as --model"))
    return 0
