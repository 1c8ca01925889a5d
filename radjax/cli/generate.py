"""The `radjax generate` command."""

from absl import flags

from radjax.cli.arguments import Arguments, validate_arguments
from radjax.output.text import escape_control_characters

USAGE = (
    "--config=NAME|PATH [--output=FILE] [--plot=FILE] [--split=test] [--count=N] "
    "[--config.KEY=VALUE ...]"
)


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("config", None, "A name from `radjax list`, or a config file.", flag_values)
    flags.DEFINE_string("output", None, "A new .npz, .h5 or .hdf5 file.", flag_values)
    flags.DEFINE_string(
        "plot", None, "A new .png, .pdf or .svg gallery of the classes.", flag_values
    )
    flags.DEFINE_string("split", "test", "train, validation or test.", flag_values)
    flags.DEFINE_integer(
        "count",
        None,
        "The number of examples, stratified by class and SNR.",
        flag_values=flag_values,
    )


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    validate_arguments(flag_values, arguments, "config")
    from radjax.commands.generate import generate

    count = generate(
        flag_values.config,
        flag_values.output,
        split=flag_values.split,
        count=flag_values.count,
        overrides=arguments.overrides,
        plot=flag_values.plot,
    )
    if flag_values.output:
        print(f"wrote {count:,} examples to {escape_control_characters(flag_values.output)}")
    if flag_values.plot:
        print(f"drew the classes in {escape_control_characters(flag_values.plot)}")
    return 0
