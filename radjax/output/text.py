"""Escaping and truncation of user-supplied text, such as class names and paths, for display."""


def escape_control_characters(text: str) -> str:
    """Returns `text` with line breaks and other non-printable characters as escape sequences."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in text
    )


def truncate_middle(text: str, max_length: int) -> str:
    """Returns `text` with control characters escaped, and limited to `max_length` characters.

    An ellipsis replaces the middle of a longer text, because names often differ only at one end.
    """
    text, half_length = escape_control_characters(text), max_length // 2
    return text if len(text) <= max_length else f"{text[: half_length - 1]}…{text[-half_length:]}"


def sanitize_csv_cell(value: object) -> object:
    """Returns `value` as a CSV cell, with formulas and control characters escaped in a string."""
    return escape_control_characters(escape_formula(value)) if isinstance(value, str) else value


def escape_formula(text: str) -> str:
    """Returns `text`, prefixed with an apostrophe if a spreadsheet would evaluate it."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + text
