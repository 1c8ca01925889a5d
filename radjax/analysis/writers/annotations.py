"""Results as SigMF annotations.

The JSON is edited directly, since the `sigmf` library would add defaults and set the version.
"""

import logging
import os
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from radjax.analysis.records import SI_FIELD_NAMES, Component, Result, add_si_unit_fields
from radjax.errors import require
from radjax.output import exact_json
from radjax.output.files import edit_file, write_atomically
from radjax.readers import formats, raw, sigmf
from radjax.readers.file_names import SampleParameters
from radjax.readers.sigmf import MEASUREMENT_KEY, Metadata

GENERATOR = "radjax"
_COMPONENTS = "radjax:components"
EXTENSION = {"name": "radjax", "version": "1.0.0", "optional": True}

_log = logging.getLogger(__name__)


def resolve_metadata_path(path: Path, datatype: str | None) -> Path:
    """Returns the path of the SigMF metadata file that holds the annotations of `path`.

    Raises `InputError` if the recording cannot be annotated. `datatype` is the value of
    `--datatype`.
    """
    file_format = formats.detect_format(path, datatype)
    if file_format is formats.SIGMF_FORMAT:
        metadata_path = path.with_suffix(sigmf.META_SUFFIX)
        require(
            not metadata_path.exists() or os.access(metadata_path, os.W_OK),
            f"{metadata_path.name} is read-only; annotate a copy",
        )
        return metadata_path
    require(
        file_format is formats.RAW_FORMAT and not raw.is_stream(path) and not raw.is_gzipped(path),
        f"only SigMF pairs and raw samples can be annotated, and {path.name} is neither; "
        "unpack an archive, save a stream, or keep the output of --json",
    )
    metadata_path = path.with_suffix(sigmf.META_SUFFIX)
    datatype = raw.resolve_sample_parameters(path, SampleParameters(datatype), quiet=True).datatype
    require(
        not metadata_path.exists() or _describes_samples(metadata_path, path, datatype),
        f"{metadata_path.name} already exists, and describes other samples; "
        "classify or rename that file",
    )
    return resolve_metadata_path(metadata_path, None)


def _describes_samples(metadata_path: Path, path: Path, datatype: str | None) -> bool:
    """Returns True if the metadata describes the raw file `path` as radjax reads it.

    Sample indices then have the same meaning in the metadata and in the results.
    """
    metadata = sigmf.load_metadata(metadata_path)
    fields = metadata["global"]
    return (
        fields.get("core:dataset") == path.name
        and fields["core:datatype"] == datatype
        and fields.get("core:num_channels", 1) == 1
        and not any(capture.get("core:header_bytes") for capture in metadata["captures"])
    )


def annotate_recording(
    path: Path, results: Sequence[Result], flags: SampleParameters, from_annotations: bool = False
) -> Path:
    """Adds `results` to a recording's SigMF metadata, and returns the path of the metadata.

    The metadata is created if a raw sample file has none. Only values that radjax wrote are ever
    changed.

    Args:
      path: the recording.
      results: the signals found in it.
      flags: the values of `--datatype`, `--sample_rate` and `--frequency`.
      from_annotations: whether the results are those of `--segments=annotations`.
    """
    metadata_path = resolve_metadata_path(path, flags.datatype)
    if exists := metadata_path.exists():
        metadata = sigmf.load_metadata(metadata_path, exact_json.ExactNumber)
    else:
        flags = raw.resolve_sample_parameters(path, flags, quiet=True)
        metadata = _create_metadata(path, flags.datatype)
    original_text = exact_json.serialize_json(metadata)
    _apply_flags(metadata_path, metadata, flags)
    _add_results(metadata, results, from_annotations)
    _update_si_fields(metadata)
    if (text := exact_json.serialize_json(metadata)) != original_text:
        extensions = metadata["global"].setdefault("core:extensions", [])
        # Before SigMF 1.0, `core:extensions` was a dict.
        if isinstance(extensions, list) and EXTENSION not in extensions:
            extensions.append(EXTENSION)
            text = exact_json.serialize_json(metadata)
    # `backslashreplace` writes a lone surrogate as its JSON escape sequence.
    content = text.encode("utf-8", "backslashreplace")
    if not exists:
        with write_atomically(metadata_path.resolve()) as temporary_path:
            temporary_path.write_bytes(content)
    elif text != original_text:
        edit_file(metadata_path, content)
    return metadata_path


def _create_metadata(path: Path, datatype: str | None) -> Metadata:
    fields = {"core:datatype": datatype, "core:version": "1.2.0"}
    if path.suffix != sigmf.DATA_SUFFIX:
        fields["core:dataset"] = path.name
    return {"global": fields, "captures": [{"core:sample_start": 0}], "annotations": []}


def _apply_flags(metadata_path: Path, metadata: Metadata, flags: SampleParameters) -> None:
    """Sets the sample rate and centre frequency, where they are absent or radjax wrote them.

    radjax writes each value to both `core:<name>` and `radjax:<name>`, so a difference between the
    two indicates a user's edit.
    """
    if flags.frequency is not None and not metadata["captures"]:
        metadata["captures"].append({"core:sample_start": sigmf.get_first_sample_index(metadata)})
    sections = {"sample_rate": [metadata["global"]], "frequency": metadata["captures"]}
    for name, entries in sections.items():
        if (value := getattr(flags, name)) is None:
            continue
        conflicts = []
        for entry in entries:
            stored = sigmf.get_numeric_field(entry, name, None, float)
            if stored in (
                None,
                sigmf.get_numeric_field(entry, name, None, float, namespace="radjax"),
            ):
                entry[f"core:{name}"] = entry[f"radjax:{name}"] = float(value)
            elif stored != value:
                conflicts.append(stored)
        if conflicts:
            _log.warning(
                f"{metadata_path}: radjax did not write core:{name}={conflicts[0]:.12g}, "
                f"so it is kept and the band edges follow it; to use {value:.12g}, "
                "edit it and annotate again"
            )


def _add_results(metadata: Metadata, results: Sequence[Result], from_annotations: bool) -> None:
    """Inserts an annotation for each result that has none, keeping the order of existing ones."""
    annotations, origin = metadata["annotations"], sigmf.get_first_sample_index(metadata)
    existing, get_tuning = defaultdict(list), _make_tuning_lookup(metadata)
    for annotation in annotations:
        if annotation.get("core:generator") == GENERATOR:
            existing[_get_match_key(annotation)].append(annotation)
    for result in results:
        new_annotation = _create_annotation(result, origin, from_annotations)
        candidates = existing[_get_match_key(new_annotation)]
        if old_annotation := next(
            (each for each in candidates if _is_same_signal(each, new_annotation)), None
        ):
            old_annotation.setdefault(MEASUREMENT_KEY, new_annotation[MEASUREMENT_KEY])
        else:
            insort(
                annotations,
                new_annotation,
                key=lambda each: sigmf.get_numeric_field(each, "sample_start"),
            )
        if result.components:
            components = _convert_components(result.components, *get_tuning(new_annotation))
            (old_annotation or new_annotation).setdefault(_COMPONENTS, components)


def _get_match_key(annotation: Metadata) -> tuple[int, int, str]:
    start, count = (
        sigmf.get_numeric_field(annotation, name) for name in ("sample_start", "sample_count")
    )
    return start, count, str(annotation.get("core:label"))


def _is_same_signal(old: Metadata, new: Metadata) -> bool:
    """Returns True if two annotations with equal match keys overlap in frequency on one channel."""
    if MEASUREMENT_KEY not in old:  # radjax 0.3 did not write this field.
        return old.get("core:comment") == new["core:comment"]
    stored, measured = _read_measurement(old), new[MEASUREMENT_KEY]
    return (
        stored is not None
        and stored.get("channel") == measured.get("channel")
        and abs(stored["frequency"] - measured["frequency"])
        <= (stored["bandwidth"] + measured["bandwidth"]) / 2
    )


def _read_measurement(annotation: Metadata) -> dict[str, Any] | None:
    """Returns a copy of an annotation's measurement, or None if it is absent or malformed."""
    match measurement := exact_json.convert_to_floats(annotation.get(MEASUREMENT_KEY)):
        case {"frequency": int() | float(), "bandwidth": int() | float()}:
            return measurement
    return None


def _create_annotation(result: Result, origin: int, from_annotation: bool) -> Metadata:
    """Returns an annotation in normalised units, which `_update_si_fields` completes."""
    channel = "" if result.channel is None else f"channel {result.channel}, "
    family = f"family {result.family} {result.family_confidence:.3f}"
    comment = f"{channel}confidence {result.confidence:.3f}, {family}, SNR {result.snr_db:.1f} dB"
    measurement = {"frequency": float(result.frequency), "bandwidth": float(result.bandwidth)}
    if result.channel is not None:
        measurement["channel"] = result.channel
    if from_annotation:
        measurement["from_annotation"] = True
    return {
        "core:sample_start": origin + result.start,
        "core:sample_count": result.length,
        "core:label": result.label,
        "core:comment": comment,
        "core:generator": GENERATOR,
        MEASUREMENT_KEY: measurement,
    }


def _update_si_fields(metadata: Metadata) -> None:
    """Computes the values in Hz and s of radjax's annotations from their capture's tuning.

    An annotation whose tuning is unchanged is skipped, which keeps a user's edits of its edges.
    """
    get_tuning = _make_tuning_lookup(metadata)
    for annotation in metadata["annotations"]:
        if not (measurement := _read_measurement(annotation)):
            continue
        sample_rate, centre_frequency = get_tuning(annotation)
        tuning = {"sample_rate": sample_rate, "frequency": centre_frequency}
        if sample_rate and measurement.get("tuning") != tuning:
            for side, sign in (("lower", -1), ("upper", 1)):
                edge = measurement["frequency"] + sign * measurement["bandwidth"] / 2
                annotation[f"core:freq_{side}_edge"] = centre_frequency + edge * sample_rate
            annotation[MEASUREMENT_KEY]["tuning"] = tuning
            if _COMPONENTS in annotation:
                annotation[_COMPONENTS] = _convert_components(
                    annotation[_COMPONENTS], sample_rate, centre_frequency
                )


def _make_tuning_lookup(metadata: Metadata) -> Callable[[Metadata], tuple[float, float]]:
    """Returns a function from an annotation to its capture's sample rate and centre frequency."""
    captures = metadata["captures"] or [{}]
    capture_starts = [sigmf.get_numeric_field(capture, "sample_start") for capture in captures[1:]]

    def get_tuning(annotation: Metadata) -> tuple[float, float]:
        capture = captures[
            bisect(capture_starts, sigmf.get_numeric_field(annotation, "sample_start"))
        ]
        centre_frequency = sigmf.get_numeric_field(capture, "frequency", value_type=float)
        return sigmf.get_sample_rate(metadata, capture), centre_frequency

    return get_tuning


def _convert_components(
    components: Any, sample_rate: float, centre_frequency: float
) -> list[Component]:
    """Returns `components` with their values in Hz and s computed for this tuning."""
    normalised = (
        {name: value for name, value in component.items() if name not in SI_FIELD_NAMES.values()}
        for component in exact_json.convert_to_floats(components)
    )
    return [
        add_si_unit_fields(component, sample_rate, centre_frequency) for component in normalised
    ]
