"""A model's weights in a safetensors file, each array named by its path in the tree."""

import re
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util

from radjax.classification import model_storage
from radjax.classification.network import Variables
from radjax.errors import require, translate_read_errors


def serialize_weights(variables: Variables) -> bytes:
    """Returns the content of a weights file. An index into a list of NNX layers is named `[0]`."""
    flat = traverse_util.flatten_dict(jax.device_get(variables)).items()
    named = {"/".join(k if isinstance(k, str) else f"[{k}]" for k in path): x for path, x in flat}
    return safetensors.numpy.save(named)


def read_weights(directory: Path) -> Variables:
    """Returns the variables that are stored in a model's `directory`."""

    def parse_key(part: str) -> str | int:
        return int(part[1:-1]) if re.fullmatch(r"\[\d+\]", part) else part

    with translate_read_errors(directory, "a model", (safetensors.SafetensorError,)):
        named = safetensors.numpy.load_file(directory / model_storage.WEIGHTS_FILE_NAME)
    require(
        all(np.isfinite(array).all() for array in named.values()),
        f"{directory} holds weights that are not finite; copy or train the model again",
    )
    flat = {tuple(map(parse_key, name.split("/"))): x for name, x in named.items()}
    return traverse_util.unflatten_dict(flat)
