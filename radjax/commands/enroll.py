"""Teaches a classifier new classes from a few labelled examples."""

import logging
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from radjax import labels
from radjax.analysis.model_input import prepare_model_input
from radjax.classification import model_storage
from radjax.classification.classifier import Classifier
from radjax.classification.enrollment import Enrollment
from radjax.classification.long_input import Segments
from radjax.commands.inputs import resolve_classifier
from radjax.data.enrollment_examples import Example, read_examples
from radjax.data.sources import LabelledSource
from radjax.errors import require
from radjax.output.files import require_local_path

_log = logging.getLogger(__name__)


def enroll(
    files: LabelledSource,
    output: str | Path | None = None,
    *,
    model: str | Path | Classifier | None = None,
) -> Classifier:
    """Returns a classifier that knows the classes of `files`, besides those that it had.

    Args:
      files: SigMF recordings whose annotations have labels, as a path, a directory or a list; or a
        labelled file, or a dict of its arrays.
      output: the directory in which to save the model. If it holds an enrolled model, the examples
        are added to that one.
      model: the model to extend, specified as in `classify`. The default is `auto`.
    """
    is_extended = output is not None and Path(output, model_storage.EXAMPLES_FILE_NAME).exists()
    if output is not None:
        require_local_path(output)
        is_same = isinstance(model, str | Path) and Path(model).resolve() == Path(output).resolve()
        is_new = not Path(output, model_storage.DESCRIPTION_FILE_NAME).exists()
        require(
            is_new or (is_extended and (model is None or is_same)),
            f"{output} holds another model; name a new directory"
            + ", or omit --model to add to that one" * is_extended,
        )
    classifier = resolve_classifier(model or (Path(output or "") if is_extended else "auto"))
    enrollment = _build_enrollment(read_examples(files), classifier)
    if classifier.enrollment:
        enrollment = classifier.enrollment.merge_with(enrollment)
    for label in enrollment.classes:
        count = len(set(enrollment.example_ids[enrollment.labels == label]))
        _log.info(f"{label}: {count} example" + "s" * (count > 1))
    enrolled = classifier.with_enrollment(enrollment)
    if output is not None:
        enrolled.save(output, overwrite=is_extended)
    return enrolled


def _build_enrollment(examples: Iterator[Example], classifier: Classifier) -> Enrollment:
    # A label that differs from a known one only by case or spacing is that class.
    spellings = {labels.normalize_label(name): name for name in classifier.classes}
    rows: dict[int, tuple[str, list[Segments]]] = {}
    for example in examples:
        label = spellings.setdefault(labels.normalize_label(example.label), example.label.strip())
        inputs = (
            prepare_model_input(view, classifier.limits, example.name, example.sample_rate)
            for view in example.views
        )
        views = [each for each in inputs if isinstance(each, Segments)]
        require(views, f"{example.name} is too short for this model; remove it")
        example_id = zlib.crc32(example.views[0].channel.samples.tobytes())
        other_label, _ = rows.setdefault(example_id, (label, views))
        require(other_label == label, f"{example.name} is labelled both {other_label} and {label}")
    require(rows, "there is no labelled example; give each SigMF annotation a core:label")
    flat = [(label, key, view) for key, (label, views) in rows.items() for view in views]
    view_labels, example_ids, views = map(list, zip(*flat, strict=True))
    return Enrollment(
        np.array(view_labels), np.array(example_ids), classifier.compute_features(views), views
    )
