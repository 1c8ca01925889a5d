"""Turns a finished baseband into a SigMF pair and a WAV file, or into arrays."""

import filecmp
import json
import re
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from radjax.analysis.basebands import Baseband
from radjax.analysis.estimation.power import ANALOGUE_FAMILIES
from radjax.analysis.records import Result
from radjax.analysis.writers.annotations import EXTENSION, GENERATOR
from radjax.readers import raw
from radjax.readers.clock import format_datetime
from radjax.readers.sigmf import DATA_SUFFIX, META_SUFFIX, SOURCE_KEY, Metadata

_AUDIO_SUFFIX = ".wav"
_AUDIO_PEAK = 0.9  # of full scale
_MAX_NAME_PART_BYTES = 80  # so that a name stays within the 255 bytes that file systems allow


@dataclass(frozen=True, kw_only=True)
class Extraction:
    """One whole signal, shifted so that `result.frequency` is at 0 Hz, filtered and decimated."""

    result: Result
    decimation: int  # samples of the recording for each of `samples`
    sample_rate: float | None  # of `samples`, in Hz
    path: Path | None  # its `.sigmf-meta` file, if it was written
    audio_path: Path | None
    audio_sample_rate: int | None  # in Hz, if it has audio
    _samples: np.ndarray | None = field(default=None, repr=False)
    _audio: np.ndarray | None = field(default=None, repr=False)

    @property
    def samples(self) -> np.ndarray:
        """Its complex64 samples, in which 1 is the recording's full scale if that is known."""
        if self._samples is None:
            return np.fromfile(Path(self.path or "").with_suffix(DATA_SUFFIX), "<c8")
        return self._samples

    @property
    def audio(self) -> np.ndarray | None:
        """Its demodulated float32 audio within -1..1, if that was requested and it is AM or FM."""
        return _read_audio(self.audio_path) if self.audio_path else self._audio


def finish_baseband(
    baseband: Baseband, output_directory: Path | None, has_audio: bool
) -> Extraction:
    """Moves a baseband's samples to `output_directory`, or into memory if that is None."""
    result, rate = baseband.result, baseband.recording.sample_rate
    decimation = baseband.decimation * baseband.subband.decimation
    sample_rate, audio_rate = rate and rate / decimation, None
    files = {DATA_SUFFIX: baseband.path}
    if has_audio and sample_rate and result.family in ANALOGUE_FAMILIES:
        files[_AUDIO_SUFFIX] = baseband.path.with_suffix(_AUDIO_SUFFIX)
        audio_rate = _write_audio(files[_AUDIO_SUFFIX], baseband, sample_rate)
    path = audio_path = samples = audio = None
    if output_directory:
        files[META_SUFFIX] = baseband.path.with_suffix(META_SUFFIX)
        text = json.dumps(_create_metadata(baseband, decimation), indent=2)
        files[META_SUFFIX].write_text(f"{text}\n", "utf-8")
        path = _publish_files(files, output_directory, _create_file_stem(result))
        audio_path = path.with_suffix(_AUDIO_SUFFIX) if audio_rate else None
    else:
        samples = np.fromfile(baseband.path, "<c8")
        audio = _read_audio(files[_AUDIO_SUFFIX]) if audio_rate else None
    for temporary_path in files.values():
        temporary_path.unlink(missing_ok=True)
    return Extraction(
        result=result,
        decimation=decimation,
        sample_rate=sample_rate,
        path=path,
        audio_path=audio_path,
        audio_sample_rate=audio_rate,
        _samples=samples,
        _audio=audio,
    )


def _read_audio(path: Path) -> np.ndarray:
    return wavfile.read(path)[1] / np.float32(2**15)


def _write_audio(path: Path, baseband: Baseband, sample_rate: float) -> int:
    """Writes 16-bit audio with a fixed peak level, and returns its sample rate in Hz."""
    from radjax.analysis import audio  # Its libraries take a second to import.

    # The audio is computed twice, which needs no memory for it before its peak is known.
    arguments = baseband.path, sample_rate, baseband.result
    peak = max(abs(block).max() for block in audio.demodulate_audio(*arguments))
    with (pcm_path := path.with_suffix(".pcm")).open("wb") as file:
        for block in audio.demodulate_audio(*arguments):
            file.write(
                np.round(block * (_AUDIO_PEAK * 2**15 / (peak or 1))).astype("<i2").tobytes()
            )
    wavfile.write(path, audio.AUDIO_SAMPLE_RATE, np.memmap(pcm_path, "<i2", "r"))
    pcm_path.unlink()
    return audio.AUDIO_SAMPLE_RATE


def _create_metadata(baseband: Baseband, decimation: int) -> Metadata:
    result, recording = baseband.result, baseband.recording
    first_index = baseband.first_index * baseband.subband.decimation
    source = result.known() | {"file": Path(result.file).name, "decimation": decimation}
    source["first_sample"] = recording.first_sample_index + first_index
    fields: Metadata = {
        "core:datatype": "cf32_le",
        "core:version": "1.2.0",
        "core:recorder": GENERATOR,
        "core:extensions": [EXTENSION],
        SOURCE_KEY: Path(result.file).name,
        "radjax:result": source,
    }
    capture: Metadata = {"core:sample_start": 0}
    annotation = {
        "core:sample_start": 0,
        "core:sample_count": baseband.path.stat().st_size // 8,
        "core:label": result.label,
        "core:comment": f"confidence {result.confidence:.3f}, "
        f"family {result.family} {result.family_confidence:.3f}",
        "core:generator": GENERATOR,
    }
    if recording.sample_rate and result.frequency_hz is not None and result.bandwidth_hz:
        fields["core:sample_rate"] = recording.sample_rate / decimation
        capture["core:frequency"] = result.frequency_hz
        annotation["core:freq_lower_edge"] = result.frequency_hz - result.bandwidth_hz / 2
        annotation["core:freq_upper_edge"] = result.frequency_hz + result.bandwidth_hz / 2
    if time := recording.get_sample_datetime(first_index):
        capture["core:datetime"] = format_datetime(time)
    return {"global": fields, "captures": [capture], "annotations": [annotation]}


def _create_file_stem(result: Result) -> str:
    """Returns a name such as `capture_118025000Hz_00480000_AM-DSB`, without dots or separators."""
    source = "stream" if Path(result.file) == raw.STANDARD_INPUT else Path(result.file).stem
    location = [f"{name}{value}" for name, value in result.location.items()]
    frequency = (
        f"{result.frequency:.5f}" if result.frequency_hz is None else f"{result.frequency_hz:.0f}Hz"
    )
    parts = [
        "_".join([source, *location]),
        frequency.replace(".", "p"),
        f"{result.start:08d}",
        result.label,
    ]
    cleaned = (re.sub(r"[^\w+-]+", "_", part).strip("_").encode() for part in parts)
    stem = b"_".join(part[:_MAX_NAME_PART_BYTES] for part in cleaned)
    return stem.decode(errors="ignore").lstrip("-")


def _publish_files(files: dict[str, Path], directory: Path, stem: str) -> Path:
    """Moves `files`, by suffix, to the first stem that holds nothing else. Returns the metadata.

    If an earlier run wrote the same samples, its files are kept with any edits to their labels.
    """
    for number in count(1):
        name = stem + f"_{number}" * (number > 1)
        targets = {source: directory / f"{name}{suffix}" for suffix, source in files.items()}
        new = {key: path for key, path in targets.items() if not path.exists(follow_symlinks=False)}
        data_path = targets[files[DATA_SUFFIX]]
        is_repeat = data_path.is_file() and filecmp.cmp(files[DATA_SUFFIX], data_path, False)
        if is_repeat or new == targets:
            break
    with ExitStack() as rollback:  # The metadata moves last, and so marks a complete signal.
        for source, target in new.items():
            source.rename(target)
            rollback.callback(target.unlink)
        rollback.pop_all()
    return directory / f"{name}{META_SUFFIX}"
