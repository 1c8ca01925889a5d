"""The `radjax list` command."""

import textwrap

from absl import flags

from radjax.cli.arguments import Arguments, validate_arguments

USAGE = ""


def define_flags(flag_values: flags.FlagValues) -> None:
    """Defines nothing, since this command has no flags."""


def run_command(flag_values: flags.FlagValues, arguments: Arguments) -> int:
    validate_arguments(flag_values, arguments)
    from radjax.commands.catalogue import catalogue

    for category, entries in catalogue().items():
        print(category)
        if any(entries.values()):
            width = max(map(len, entries))
            print(
                *(f"  {name:{width}}  {description}" for name, description in entries.items()),
                sep="\n",
            )
        else:
            print(textwrap.indent(textwrap.fill(" ".join(entries), 78), "  "))
    return 0
