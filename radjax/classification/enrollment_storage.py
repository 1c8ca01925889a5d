"""The file in a model's directory that holds its enrolled examples."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from radjax.classification.enrollment import Enrollment, Features
from radjax.classification.long_input import Segments
from radjax.classification.model_storage import EXAMPLES_FILE_NAME
from radjax.dsp.excerpt import SignalBand
from radjax.dsp.scale import scale_to_unit_peak
from radjax.errors import translate_read_errors


def serialize_enrollment(enrollment: Enrollment) -> bytes:
    """Returns a safetensors file with each view's features and samples, and a JSON description."""
    arrays = enrollment.features._asdict() | {"example_ids": enrollment.example_ids}
    views = []
    for index, (label, view) in enumerate(zip(enrollment.labels, enrollment.inputs, strict=True)):
        is_iq = np.iscomplexobj(view.raw_samples)
        arrays[f"samples/{index}"] = scale_to_unit_peak(view.raw_samples).astype(
            "F" if is_iq else "f"
        )
        hint = view.hint and [*map(float, view.hint[:3]), bool(view.hint.is_steady_line)]
        views.append({"label": str(label), "hint": hint, "decimation": float(view.decimation)})
    return safetensors.numpy.save(arrays, {"views": json.dumps(views)})


def read_enrollment(directory: Path) -> Enrollment:
    """Returns the enrollment that is stored in a model's `directory`."""
    path, errors = (
        directory / EXAMPLES_FILE_NAME,
        (safetensors.SafetensorError, LookupError, ValueError, TypeError),
    )
    with (
        translate_read_errors(path, "enrolled examples", errors),
        safetensors.safe_open(path, "np") as file,
    ):
        views, inputs = json.loads(file.metadata()["views"]), []
        features = Features(*map(file.get_tensor, Features._fields))
        for index, view in enumerate(views):
            hint = view["hint"] and SignalBand(*view["hint"])
            inputs.append(Segments([], file.get_tensor(f"samples/{index}"), hint))
            inputs[-1].decimation = view["decimation"]
        labels = np.array([view["label"] for view in views])
        return Enrollment(labels, file.get_tensor("example_ids"), features, inputs)
