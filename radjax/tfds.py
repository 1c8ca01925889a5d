"""TensorFlow Datasets builders that work without TensorFlow, and are registered on import.

import radjax.tfds
import tensorflow_datasets as tfds

frames = tfds.data_source("radjax_frames", split="train", builder_kwargs={"count": 1000})
"""

import tempfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from radjax import config as configs
from radjax import labels
from radjax.data.dataset import SPLITS, Dataset
from radjax.data.labelled import SPLIT_VERSION, scan_file, split_rows
from radjax.data.labelled_file import LabelledFile
from radjax.data.write_split import write_split

Records = Iterator[tuple[int, dict[str, Any]]]


class _Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A builder whose directory is named by a checksum of `settings`, to avoid stale data."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self, settings: object, classes: tuple[str, ...], shape: tuple[int, ...], **kwargs: Any
    ) -> None:
        self._classes, self._shape = classes, shape
        config = tfds.core.BuilderConfig(name=f"{zlib.crc32(repr(settings).encode()):08x}")
        super().__init__(**{"file_format": "array_record"} | kwargs, config=config)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {  # TFDS has no complex feature type.
            "signal": tfds.features.Tensor(shape=self._shape, dtype=np.float32, encoding="bytes"),
            "label": tfds.features.ClassLabel(names=self._classes),
            "snr_db": np.float32,
            "length": np.int32,
        }
        return tfds.core.DatasetInfo(
            builder=self, description=self.__doc__, features=tfds.features.FeaturesDict(features)
        )

    def _generate_examples(self, file: LabelledFile, rows: np.ndarray) -> Records:
        label = file.get_class_indices(self._classes)
        for block in file.split_into_blocks(rows):
            samples = file.read(block)[:, : self._shape[-1]]
            channels = (
                np.stack([samples.real, samples.imag], 1) if self._shape[1:] else samples.real
            )
            signal = np.zeros((len(block), *self._shape), np.float32)
            signal[..., : file.width] = channels
            for row, row_signal in zip(block.tolist(), signal, strict=True):
                columns = {"label": label, "snr_db": file.snr_db, "length": file.length}
                yield (
                    row,
                    {"signal": row_signal}
                    | {name: column[row] for name, column in columns.items()},
                )


class RadjaxPulses(_Builder):
    """Simulated radar pulses: the data of a radjax config, or `count` examples of each split."""

    RECIPE = "cnn_transformer"

    def __init__(
        self,
        *,
        recipe: configs.Source | None = None,
        overrides: Mapping[str, Any] | None = None,
        count: int | None = None,
        **kwargs: Any,
    ) -> None:
        configs.require_count("count", count)
        self._recipe, self._count = configs.load(recipe or self.RECIPE, overrides), count
        data, dataset = self._recipe.data.to_dict(), Dataset.from_config(self._recipe)
        shape = _get_signal_shape(dataset.limits.samples, dataset.limits.max_length)
        super().__init__((data, dataset.fingerprint, count), dataset.classes, shape, **kwargs)
        self._original_state = kwargs | {"recipe": self._recipe, "count": count}  # for pickle

    def _split_generators(self, dl_manager: object) -> dict[str, Records]:
        dataset = Dataset.from_config(self._recipe)
        return {split: self._generate_split(dataset, split) for split in SPLITS}

    def _generate_split(self, dataset: Dataset, split: str) -> Records:
        with tempfile.TemporaryDirectory(dir=self.data_dir) as temporary_directory:
            path = Path(temporary_directory, "split.h5")
            count = write_split(dataset, split, path, self._count)
            yield from self._generate_examples(LabelledFile(path), np.arange(count))


class RadjaxFrames(RadjaxPulses):
    """Simulated radio frames of the 11 RadioML classes."""

    RECIPE = "ascldnn"


class RadjaxRadioml(_Builder):
    """The unscaled frames of a RadioML file, in the splits that radjax uses for training."""

    def __init__(
        self,
        *,
        path: str | Path,
        seed: int = 0,
        validation_share: float = 0.07,
        test_share: float = 0.3,
        split_by: str = "samples",
        split_version: int = SPLIT_VERSION,
        **kwargs: Any,
    ) -> None:
        fractions = {"validation_share": validation_share, "test_share": test_share}
        split_settings: Any = {
            "seed": seed,
            **fractions,
            "split_by": split_by,
            "split_version": split_version,
        }
        self._file = file = LabelledFile(Path(path))
        classes = labels.collect_classes(file.distinct_labels, ())
        (limits, fingerprint) = scan_file(file, None)
        self._rows = split_rows(file, classes, **split_settings)
        super().__init__(
            (split_settings, fingerprint),
            classes,
            _get_signal_shape(limits.samples, file.width),
            **kwargs,
        )
        self._original_state = kwargs | split_settings | {"path": path}  # for pickle

    def _split_generators(self, dl_manager: object) -> dict[str, Records]:
        return {name: self._generate_examples(self._file, self._rows[name]) for name in SPLITS}


def _get_signal_shape(samples: str, width: int) -> tuple[int, ...]:
    return (width,) if samples == "real" else (2, width)
