"""JSON serialisation that preserves the original digits of parsed numbers."""

import json
from typing import Any

import simplejson


class ExactNumber(simplejson.RawJSON):
    """A parsed number that is serialised as the text it was parsed from."""

    def __float__(self) -> float:
        return float(self.encoded_json)

    def __int__(self) -> int:
        return int(float(self))


def serialize_json(value: Any) -> str:
    """Returns indented JSON for a value that was parsed with `parse_float=ExactNumber`."""
    return simplejson.dumps(value, indent=4, ensure_ascii=False, allow_nan=True) + "\n"


def convert_to_floats(value: Any) -> Any:
    """Returns a copy of `value` with a `float` for each `ExactNumber`."""
    return json.loads(simplejson.dumps(value, allow_nan=True))
