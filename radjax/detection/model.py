"""A trained detector network with its weights. It detects, and saves and loads itself."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from queue import LifoQueue
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax import devices
from radjax.classification import model_storage
from radjax.classification.classifier import Classifier
from radjax.classification.classifier import load as load_classifier
from radjax.classification.network import Network, Variables
from radjax.classification.weights import read_weights, serialize_weights
from radjax.detection.detector import Detection
from radjax.detection.suppression import suppress_duplicates
from radjax.detection.task import DetectionTask
from radjax.dsp.box import Box
from radjax.dsp.scale import to_single_precision
from radjax.errors import require, translate_read_errors
from radjax.signals.real_samples import convert_to_iq

_MAX_THREADS = 2
_convert_to_iq = jax.jit(convert_to_iq)


@dataclass(frozen=True)
class TrainedDetector:
    """A detector, as `radjax.load` returns it. Calling it detects the signals in one window."""

    network: Network[DetectionTask]
    variables: Variables
    data: dict[str, Any]  # the settings of its data set, on whose test split it can be scored
    fingerprint: str = ""  # a checksum of its recordings, if it was trained on any

    @property
    def task(self) -> DetectionTask:
        """Its window length and thresholds."""
        return self.network.task

    @property
    def thread_count(self) -> int:
        """The number of calls that can run at once, each on a device of its own."""
        return min(devices.get_local_device_count(), _MAX_THREADS)

    def __call__(self, samples: np.ndarray, min_score: float | None = None) -> list[Detection]:
        """Returns the signals in one window, with the network's own, approximate edges.

        Args:
          samples: up to `task.window_length` IQ samples of any gain, or twice as many real ones.
          min_score: by default, `task.score_threshold`.
        """
        ratio = 1 if np.iscomplexobj(samples) else 2  # of recorded samples to IQ samples
        size = ratio * self.task.window_length
        require(
            np.ndim(samples) == 1 and len(samples) <= size,
            f"samples has shape {np.shape(samples)}; a detector takes one window of up to "
            f"{size:,} samples, and `radjax.classify` takes a recording of any length",
        )
        if len(samples) < ratio or not samples.any():
            return []
        samples, _ = to_single_precision(samples)
        padded = np.pad(samples - samples.mean(), (0, size - len(samples)))
        variables = self._idle_replicas.get()
        try:
            iq = padded if ratio == 1 else _convert_to_iq(padded)
            scores, boxes = jax.device_get(
                self._compiled_inference(variables, np.asarray(iq), len(samples) // ratio)
            )
        finally:
            self._idle_replicas.put(variables)
        min_score = self.task.score_threshold if min_score is None else min_score
        scores, boxes = suppress_duplicates(scores, boxes, self.task, min_score)
        middle, centre, length, bandwidth = boxes.T
        start = np.round(ratio * (middle - length / 2)).clip(0).astype(int)
        stop = np.round(ratio * (middle + length / 2)).clip(max=len(samples)).astype(int)
        centre = (centre.clip(-0.5, 0.5) + (ratio - 1) / 2) / ratio
        columns = start, stop - start, centre, bandwidth.clip(max=1) / ratio, scores
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [Detection(Box(*box), score) for *box, score in rows if box[1] > 0]

    def save(self, directory: str | Path, *, overwrite: bool = False) -> None:
        """Writes `model.json` and `weights.safetensors` to `directory`.

        Raises:
          InputError: if `directory` holds a different model, unless `overwrite` is set.
        """
        description = {
            "format": model_storage.FORMAT,
            **self.network.settings,
            "task": {"name": "detection", **asdict(self.task)},
            "data": model_storage.strip_directories(self.data),
            "fingerprint": self.fingerprint,
        }
        weights = serialize_weights(self.variables)
        model_storage.write_model(Path(directory), description, weights, overwrite=overwrite)

    @cached_property
    def _idle_replicas(self) -> LifoQueue[Variables]:
        """A copy of the weights on each device. A single caller always gets the first."""
        replicas: LifoQueue[Variables] = LifoQueue()
        for device in reversed(jax.local_devices()[: self.thread_count]):
            replicas.put(jax.device_put(self.variables, device))
        return replicas

    @cached_property
    def _compiled_inference(self) -> Callable:
        def predict_cells(variables: Variables, samples: jax.Array, length: jax.Array) -> Any:
            valid = samples * (jnp.arange(len(samples)) < length)
            outputs, _ = self.network.run_inference(variables, valid[None], length[None])
            return jax.tree.map(lambda x: x[0], self.task.decode_outputs(outputs))

        return jax.jit(predict_cells)


type Model = Classifier | TrainedDetector


def load_model(model: str | Path) -> Model:
    """Loads a shipped model by name, a model directory, or the best model of a run directory."""
    return load_detector(model) if model_storage.is_detector(model) else load_classifier(model)


def load_detector(model: str | Path) -> TrainedDetector:
    """Loads the shipped detector by name, a model directory, or the best model of a run."""
    directory = model_storage.find_model_directory(model)
    require(
        model_storage.is_detector(directory),
        f"{model} is a classifier, and a detector is needed here; train one with --config=detector",
    )
    stored = model_storage.read_description(directory, frontend=dict, model=dict, data=dict)
    with translate_read_errors(
        directory, "a model", (TypeError,)
    ):  # a field that is missing or unknown
        task = DetectionTask(**{k: v for k, v in stored["task"].items() if k != "name"})
    network = Network(stored["frontend"], stored["model"], task)
    fingerprint = stored.get("fingerprint", "")
    data = stored["data"] | model_storage.read_data_paths(directory, fingerprint)
    return TrainedDetector(network, read_weights(directory), data, fingerprint)


@cache
def load_shipped_detector() -> TrainedDetector:
    """Loads the shipped detector once, so that it keeps what it has compiled."""
    return load_detector(model_storage.SHIPPED_DETECTOR)
