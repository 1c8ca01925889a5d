"""Parses a command's arguments into absl flags, config overrides and file names."""

from typing import NamedTuple

from absl import flags

from radjax.errors import InputError, require

_OVERRIDE_PREFIX = "--config."


class Arguments(NamedTuple):
    """The arguments of a command line other than its flags."""

    files: list[str]
    overrides: dict[str, str]  # These come from --config.KEY=VALUE.


def parse_arguments(command: str, flag_values: flags.FlagValues, argv: list[str]) -> Arguments:
    """Parses the flags in `argv` into `flag_values`, and returns the remaining arguments."""
    overrides, other_tokens, tokens = {}, [], iter(argv)
    for token in tokens:
        if token.startswith(_OVERRIDE_PREFIX):
            key, equals, value = token.removeprefix(_OVERRIDE_PREFIX).partition("=")
            overrides[key] = value if equals else next(tokens, "")
        else:
            other_tokens.append(token)
    try:
        _, *files = flag_values([command, *other_tokens])
    except flags.Error as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{cause}; see `radjax {command} --help`") from error
    return Arguments(files, overrides)


def validate_arguments(
    flag_values: flags.FlagValues, arguments: Arguments, *required_flags: str, max_files: int = 0
) -> None:
    """Raises `InputError` if a required flag is unset or there are over `max_files` files."""
    for name in required_flags:
        require(flag_values[name].value, f"--{name} is missing: {flag_values[name].help}")
    extra_arguments = " ".join(arguments.files[max_files:])
    require(
        not extra_arguments,
        f"unexpected argument {extra_arguments!r}; flags are written as --name=value",
    )
