"""The `radjax train` command."""

from absl import flags

from radjax.cli.arguments import Arguments, validate_arguments
from radjax.output.text import escape_control_characters

USAGE = "--config=NAME|PATH --workdir=DIR [--print_config] [--config.KEY=VALUE ...]"


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string("config", None, "A name from `radjax list`, or a config file.", flag_values)
    flags.DEFINE_string("workdir", None, "The run directory.", flag_values)
    flags.DEFINE_bool("print_config", False, "Print every setting without training.", flag_values)


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    if flag_values.print_config:
        validate_arguments(flag_values, arguments, "config")
        from radjax import config

        settings = config.add_default_arguments(
            config.load(flag_values.config, arguments.overrides)
        )
        for key, value in sorted(config.flatten_settings(settings)):
            print(f"{key} = {value!r}")
        return 0

    validate_arguments(flag_values, arguments, "config", "workdir")
    from radjax import hosts
    from radjax.commands.train import train

    result = train(flag_values.config, flag_values.workdir, arguments.overrides)
    model, test, steps, seconds, epochs = result
    if hosts.is_primary_host():
        print(f"trained {steps:,} steps ({epochs:,.2f} epochs) in {seconds:,.0f} s")
        print(result.format_test_score() + (f" on {test['count']:,} examples" if test else ""))
        print(f"model: {escape_control_characters(str(model))}")
    return 0
