"""Writes a model as a `jax.export` artefact, which runs without radjax."""

from pathlib import Path

import jax
import jax.numpy as jnp

from radjax.classification import classifier
from radjax.errors import require
from radjax.output import files

PLATFORMS = ("cpu", "cuda", "tpu")
# Suffixes of other model formats, whose tools cannot read a `jax.export` artefact.
_FOREIGN_SUFFIXES = (
    *(".onnx", ".ort", ".tflite", ".pb", ".h5", ".hdf5", ".keras", ".pt", ".pth", ".pt2", ".pte"),
    *(
        ".safetensors",
        ".gguf",
        ".mlmodel",
        ".mlpackage",
        ".engine",
        ".trt",
        ".mlir",
        ".npz",
        ".pkl",
    ),
)


def export(model: str | Path, output: str | Path) -> jax.export.Exported:
    """Writes `model` to the file `output`, and returns the exported function.

    The function maps `signal [batch, width]` and `length [batch]`, in samples, to `{class: scores
    [batch]}`. It includes the front end and the weights, and ignores the samples after `length`.
    """
    suffix = Path(output).suffix
    require(
        suffix.lower() not in _FOREIGN_SUFFIXES,
        f"export writes a jax.export artefact, not the {suffix} format; end --output in .jax",
    )
    loaded_model = classifier.load(model)
    require(
        not (loaded_model.limits.excerpts or loaded_model.enrollment),
        f"{model} processes each signal on the host, which an export cannot include; "
        "use radjax.load, or export radar or comms",
    )
    network, width = loaded_model.network, loaded_model.network.frontend.widths[-1]

    def compute_scores(signal: jax.Array, length: jax.Array) -> dict[str, jax.Array]:
        logits = loaded_model.outputs(signal[None], length[None])["logits"]
        return dict(
            zip(loaded_model.classes, network.task.decode_logits(logits).scores[0], strict=True)
        )

    [batch] = jax.export.symbolic_shape("batch")
    signal = jax.ShapeDtypeStruct((batch, width), loaded_model.limits.dtype)
    length = jax.ShapeDtypeStruct((batch,), jnp.int32)
    with files.write_atomically(Path(output)) as temporary_path:
        # Under vmap the model sees one example, so it need not support a symbolic batch size.
        exported = jax.export.export(jax.jit(jax.vmap(compute_scores)), platforms=PLATFORMS)(
            signal, length
        )
        temporary_path.write_bytes(exported.serialize())
    return exported
