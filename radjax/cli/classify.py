"""The `radjax classify` command."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from absl import flags

from radjax.analysis.records import Result
from radjax.analysis.writers import lines
from radjax.cli import input_flags
from radjax.cli.arguments import Arguments
from radjax.cli.streams import is_stdout_broken, print_line

USAGE = "[--model=NAME|DIR] FILE...|- [--json|--csv] [--datatype=ci16_le] [--sample_rate=HZ]"


def define_flags(flag_values: flags.FlagValues) -> None:
    input_flags.define_input_flags(flag_values, "`detector`, or a run, in place of the rules.")
    flags.DEFINE_bool("parameters", False, "Measure slopes, codes, tones and rates.", flag_values)
    input_flags.define_format_flags(flag_values, "signal")
    flags.DEFINE_bool("annotate", False, "Add the signals to the SigMF metadata.", flag_values)
    flags.DEFINE_string("plot", None, "A new .png, .pdf or .svg for a spectrogram.", flag_values)


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    output_format = input_flags.get_output_format(flag_values)
    values = input_flags.get_input_flags(flag_values, arguments)
    from radjax.analysis.files import classify_file
    from radjax.analysis.options import Options
    from radjax.classification.classifier import load
    from radjax.detection.segments import resolve_detector

    values |= {name: flag_values[name].value for name in ("parameters", "annotate", "plot")}
    options = Options(**values)
    options.validate_values(len(arguments.files))
    classifier = load(flag_values.model)
    detector = resolve_detector(flag_values.detector, options.segments)
    failed_files: list[str] = []

    def classify_files() -> Iterator[Result]:
        for file in arguments.files:
            with input_flags.report_file_errors(file, failed_files):
                yield from classify_file(Path(file), classifier, options, detector)

    formatters: dict[str, Callable[[Iterator[Result]], Iterator[str]]] = {
        "table": lines.format_results_table,
        "json": lines.format_results_json,
        "csv": partial(lines.format_results_csv, parameters=options.parameters),
    }
    for line in formatters[output_format](classify_files()):
        print_line(line)
        if is_stdout_broken() and not (options.annotate or options.plot):
            break
    return 1 if failed_files else 0
