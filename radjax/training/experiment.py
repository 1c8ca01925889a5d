"""Builds and validates the components that a config specifies, before any file is written."""

import logging
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from ml_collections import ConfigDict

from radjax import config, registry
from radjax.classification.classifier import Classifier, load
from radjax.classification.network import Network, Variables
from radjax.classification.task import Task
from radjax.data.dataset import Dataset
from radjax.data.labelled_file import UNLABELLED
from radjax.data.sources import LabelledSource, open_labelled_source
from radjax.data.unlabelled import load_unlabelled
from radjax.detection.model import Model, TrainedDetector, load_detector
from radjax.detection.task import DetectionTask
from radjax.errors import InputError, require
from radjax.training import pruning, unlabelled_batches
from radjax.training.frozen_layers import FrozenLayers
from radjax.training.losses import Loss
from radjax.training.optimizer import Optimizer
from radjax.training.plan import Plan

_DTYPES = ("float32", "bfloat16")
# XLA options for programs that run only once. They cut compilation time to a quarter.
_FAST_COMPILE_OPTIONS = {"xla_backend_optimization_level": 0}
_ARCHITECTURE_MISMATCH_MESSAGE = (
    "train.start_from names a model of another architecture; match its frontend and model "
    "settings, except those that pruning reduces, or pass --config.train.start_from=random"
)
_log = logging.getLogger(__name__)


class Experiment(NamedTuple):
    """The inputs of the training loop. `start` is the model with its initial weights."""

    settings: ConfigDict
    dataset: Dataset
    initial_model: Model
    loss: Loss
    optimizer: Optimizer
    plan: Plan
    frozen_layers: FrozenLayers
    unlabelled_fingerprint: str  # A checksum of the unlabelled data that `dataset` does not cover.

    @classmethod
    def from_config(
        cls,
        settings: ConfigDict,
        data: LabelledSource | None = None,
        start_from: Model | None = None,
        *,
        is_resuming: bool = False,
    ) -> "Experiment":
        """Returns the experiment that `settings` specifies.

        It traces every split and the model, so that an invalid config fails before the run
        directory is created.

        Args:
          settings: the config. Its `data.path` and `train.start_from` are updated in place to
            identify `data` and `start_from`.
          data: labelled data that replaces the file at `data.path`.
          start_from: a model that replaces the one at `train.start_from`.
          is_resuming: whether a stored run has this config. If so, unused keys are accepted.
        """
        if not is_resuming:
            config.require_known_keys(settings)
        config.require_count("eval.examples", settings.eval.examples)
        require(
            settings.seed in range(2**32),
            f"seed must be an integer in 0..2**32 - 1, got {settings.seed!r}",
        )
        require(
            settings.train.dtype in _DTYPES,
            f"train.dtype must be {' or '.join(_DTYPES)}, got {settings.train.dtype!r}",
        )
        require(
            settings.train.keep in ("best", "last"),
            f"train.keep must be best or last, got {settings.train.keep!r}",
        )
        file = None
        if data is not None:
            require(
                "path" in settings.data,
                "this config simulates its data and has no data.path; to train on your data, use "
                "own_data for pulses or radioml for frames",
            )
            file = None if isinstance(data, str | Path) else open_labelled_source(data)
            settings.data.path = str(Path(str(data)) if file is None else file.path)
        if start_from is not None:
            checksum = zlib.crc32(ravel_pytree(start_from.variables)[0].tobytes())
            settings.train.start_from = f"(model {checksum:08x})"

        dataset = Dataset.from_config(settings, file, is_stored_config=is_resuming)
        require(
            dataset.classes != (UNLABELLED,)
            or settings.loss.name not in ("cross_entropy", "pseudo_label"),
            "the data has no `label`; label each example, or set loss.name to an unsupervised loss",
        )
        plan = Plan(settings.train, len(dataset.splits["train"]))
        loss = registry.losses.build(**settings.loss.to_dict())
        optimizer = Optimizer(settings.optimizer.to_dict())
        training_dataset, loss, unlabelled_fingerprint = _supply_unlabelled(settings, dataset, loss)
        initial_model: Model
        if config.is_detection(settings):
            initial_model = build_detector(
                settings, dataset, _require_model_type(start_from, TrainedDetector)
            )
        else:
            initial_model = build_classifier(
                settings, dataset, _require_model_type(start_from, Classifier)
            )
        # This raises if the model does not support the dtype.
        initial_model.network.with_compute_dtype(settings.train.dtype)
        frozen_layers = FrozenLayers(settings.train.frozen_layers)
        frozen_layers.validate_patterns(initial_model.variables["params"])
        for split in training_dataset.splits.values():
            batch = jax.eval_shape(split.render, split.fetch(np.arange(1)))
        jax.eval_shape(
            initial_model.network.run_inference, initial_model.variables, batch.signal, batch.length
        )
        return cls(
            settings,
            training_dataset,
            initial_model,
            loss,
            optimizer,
            plan,
            frozen_layers,
            unlabelled_fingerprint,
        )

    def compute_epochs(self, step_count: int) -> float:
        """Returns the number of passes over the training split that `step_count` steps make."""
        return step_count * self.plan.batch_size / len(self.dataset.splits["train"])


def _supply_unlabelled(
    settings: ConfigDict, dataset: Dataset, loss: Loss
) -> tuple[Dataset, Loss, str]:
    """Returns the data set and the loss with any unlabelled examples, and a checksum of those."""
    ratio, data = settings.train.unlabelled_ratio, settings.data.to_dict()
    config.require_count("train.unlabelled_ratio", ratio or 0)
    if not unlabelled_batches.takes_unlabelled(loss):
        if data.get("unlabelled_path"):
            _log.warning(
                "data.unlabelled_path is ignored, because the loss %s takes no unlabelled examples",
                settings.loss.name,
            )
        return dataset, loss, ""
    unlabelled, fingerprint = load_unlabelled(dataset, data)
    if unlabelled is None:
        raise InputError(
            f"the loss {settings.loss.name} needs unlabelled examples; set data.unlabelled_path or "
            "data.examples_per_class, or label some rows -1"
        )
    # Without classes, validation computes the training loss too.
    names = ("train",) if len(dataset.classes) > 1 else ("train", "validation")
    splits = dict(dataset.splits)
    for name in names:
        splits[name] = unlabelled_batches.attach_unlabelled(
            splits[name], unlabelled, ratio, settings.seed
        )
    return replace(dataset, splits=splits), unlabelled_batches.bind_unlabelled(loss), fingerprint


def _require_model_type[M](model: object, model_type: type[M]) -> M | None:
    if model is None or isinstance(model, model_type):
        return model
    raise InputError(
        f"start_from is a {type(model).__name__}; this config needs a {model_type.__name__}"
    )


def build_detector(
    settings: ConfigDict, dataset: Dataset, pretrained: TrainedDetector | None = None
) -> TrainedDetector:
    """Returns the config's detector, with the weights of `pretrained` or `train.start_from`."""
    frontend = settings.frontend.to_dict()
    window_length = registry.frontends.build(**frontend).widths[-1]
    require(
        dataset.limits.max_length <= window_length,
        f"the scenes have {dataset.limits.max_length:,} samples, but the front end takes "
        f"{window_length:,}; raise frontend.size",
    )
    thresholds = {key: value for key, value in settings.task.items() if key != "name"}
    task = DetectionTask(window_length, **thresholds)
    network = Network(frontend, settings.model.to_dict(), task)
    if settings.train.start_from != "random":
        pretrained = pretrained or load_detector(settings.train.start_from)
    if pretrained:
        # A detector's weights suit any window length.
        stored = pretrained.network.settings
        resized = {**stored, "frontend": {**stored["frontend"], "size": frontend.get("size")}}
        require(network.settings in (stored, resized), _ARCHITECTURE_MISMATCH_MESSAGE)
        return TrainedDetector(
            network, pretrained.variables, settings.data.to_dict(), dataset.fingerprint
        )
    initialize = jax.jit(
        partial(network.init, sample_dtype=np.complex64), compiler_options=_FAST_COMPILE_OPTIONS
    )
    variables = jax.device_get(initialize(jax.random.key(settings.seed)))
    return TrainedDetector(network, variables, settings.data.to_dict(), dataset.fingerprint)


def build_classifier(
    settings: ConfigDict, dataset: Dataset, pretrained: Classifier | None = None
) -> Classifier:
    """Returns the config's classifier, with the weights of `pretrained` or `train.start_from`."""
    task = Task(dataset.classes, settings.task.coding, settings.data.get("components", 2) > 2)
    frontend = settings.frontend.to_dict()
    if "size" in frontend and frontend["size"] is None:
        frontend["size"] = dataset.limits.max_length
    network = Network(frontend, settings.model.to_dict(), task)
    max_width = network.frontend.widths[-1]
    require(
        dataset.limits.max_length <= max_width,
        f"the front end takes {max_width:,} samples, but pulses have up to "
        f"{dataset.limits.max_length:,}; shorten them in the config's data section",
    )
    if settings.train.start_from != "random":
        pretrained = pretrained or load(settings.train.start_from)
    if pretrained and pruning.is_narrower(network, pretrained.network):
        pretrained = pruning.prune_classifier(pretrained, network, dataset.splits["train"])

    def initialize_variables(key: jax.Array, pretrained_variables: Any) -> Variables:
        """Initialises and transfers in one program, so XLA drops the unused random draws."""
        random_variables = network.init(key, dataset.limits.dtype)
        return (
            transfer_weights(
                replace(pretrained, variables=pretrained_variables), network, random_variables
            )
            if pretrained
            else random_variables
        )

    compiled = jax.jit(initialize_variables, compiler_options=_FAST_COMPILE_OPTIONS)
    variables = jax.device_get(
        compiled(jax.random.key(settings.seed), pretrained and pretrained.variables)
    )
    limits = (
        dataset.limits if dataset.limits.pools else replace(dataset.limits, max_length=max_width)
    )
    return Classifier(network, variables, limits, settings.data.to_dict(), dataset.fingerprint)


def transfer_weights(
    pretrained: Classifier, network: Network, random_variables: Variables
) -> Variables:
    """Returns the variables for `network`, taken from `pretrained` where their shapes match.

    In the output layer, `head`, only the outputs that both tasks have are transferred. All other
    values come from `random_variables`.
    """
    require(pretrained.network.settings == network.settings, _ARCHITECTURE_MISMATCH_MESSAGE)
    index_by_output = {output: i for i, output in enumerate(pretrained.network.task.outputs)}
    source_indices = np.array([index_by_output.get(output, -1) for output in network.task.outputs])

    def select_weights(path: tuple, new: jax.Array, old: jax.Array) -> jax.Array:
        if path[1].key == "head" and new.shape[-1:] == source_indices.shape:
            return jnp.where(source_indices >= 0, old[..., source_indices], new)
        return old if old.shape == new.shape else new

    return jax.tree.map_with_path(select_weights, random_variables, pretrained.variables)
