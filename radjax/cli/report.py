"""The `radjax report` command."""

from absl import flags

from radjax.cli.arguments import Arguments
from radjax.errors import require
from radjax.output.text import escape_control_characters

USAGE = "DIR... [--output=DIR] [--snr_db=DB]"


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("output", None, "The report directory. Default: DIR/report.", flag_values)
    flags.DEFINE_float(
        "snr_db", None, "Add confusion matrices at this SNR in dB.", flag_values=flag_values
    )


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    require(not arguments.overrides, "a report reads each run's stored config; drop --config.KEY")
    from radjax.commands.report import report

    print(
        escape_control_characters(
            str(report(*arguments.files, output=flag_values.output, snr_db=flag_values.snr_db))
        )
    )
    return 0
