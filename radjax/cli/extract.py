"""The `radjax extract` command."""

from pathlib import Path

from absl import flags

from radjax.cli import input_flags
from radjax.cli.arguments import Arguments
from radjax.cli.streams import print_line
from radjax.errors import require
from radjax.output.text import escape_control_characters

USAGE = "FILE...|- --output=DIR [--family=FM,AM] [--audio] [--frequency_range=HZ,HZ]"


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("output", None, "The directory that receives the files.", flag_values)
    flags.DEFINE_string("family", None, "Extract only these families, such as FM,AM.", flag_values)
    flags.DEFINE_bool("audio", False, "Also write a WAV file for AM, SSB and FM.", flag_values)
    input_flags.define_input_flags(flag_values, "A run or model directory, in place of `detector`.")


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    require(flag_values.output, "--output is missing: the directory that receives the files")
    values = input_flags.get_input_flags(flag_values, arguments)
    from radjax.commands.extract import create_extractor

    names = ("output", "family", "audio", "model", "detector")
    values |= {name: flag_values[name].value for name in names}
    extract_signals, failed_files = create_extractor(len(arguments.files), **values), list[str]()
    for file in arguments.files:
        with input_flags.report_file_errors(file, failed_files):
            for extraction in extract_signals(Path(file)):
                for path in filter(None, (extraction.path, extraction.audio_path)):
                    print_line(escape_control_characters(str(path)))
    return 1 if failed_files else 0
