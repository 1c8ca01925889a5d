"""Radio frames, read from a user's file or simulated with RadioML's parameters."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax import config, registry
from radjax.classification import model_storage
from radjax.classification.limits import Limits
from radjax.data import simulated
from radjax.data.augment import augment_split, has_random_phase
from radjax.data.dataset import Dataset
from radjax.data.labelled import RECORDED_FRAME_LIMITS, SPLIT_VERSION, build_labelled_dataset
from radjax.data.labelled_file import LabelledFile
from radjax.errors import require
from radjax.signals.channel import Channel, FrequencyOffset
from radjax.signals.frame import FrameSource

_log = logging.getLogger(__name__)


@registry.datasets.register("radio_frames")
def build_radio_frame_dataset(
    *,
    path: str | LabelledFile,
    seed: int,
    validation_share: float,
    test_share: float,
    augment: Mapping[str, Mapping[str, Any]],
    any_phase: bool,
    split_by: str = "samples",
    split_version: int = SPLIT_VERSION,
    check: Mapping[str, Any] | None = None,
    **simulation: Any,
) -> Dataset:
    """Returns the frames in the file at `path`, or simulated frames if `path` is empty.

    See `build_labelled_dataset` for the arguments that apply to a file.

    Args:
      any_phase: whether training frames are rotated by a new random phase in each epoch. The frames
        of a file are rotated only if their phases are already random.
      check: `model` is a shipped model that detects bursts outside these classes, and `labels` are
        its labels that correspond to these classes.
      simulation: the arguments of `_build_simulated_dataset`.
    """
    split_settings: dict[str, Any] = {
        "validation_share": validation_share,
        "test_share": test_share,
    }
    split_settings |= {"split_by": split_by, "split_version": split_version}
    if path:
        frame_length = simulation.get("length", RECORDED_FRAME_LIMITS.max_length)
        config.require_count("data.length", frame_length)
        dataset = build_labelled_dataset(
            path=path,
            seed=seed,
            max_length=None,
            augment=augment,
            frame_limits=replace(RECORDED_FRAME_LIMITS, max_length=frame_length),
            **split_settings,
        )
        if dataset.file and dataset.file.holds_recordings:  # The frame length has an effect.
            simulation.pop("length", None)
        train = dataset.splits["train"]
        rotates_phase = any_phase and dataset.limits.samples == "iq" and has_random_phase(train)
        if any_phase and not rotates_phase:
            _log.info("data.any_phase is ignored, because this file's phases are not random")
    else:
        _log.info("data.path is not set: the frames are simulated by radjax, and are not RadioML's")
        dataset = _build_simulated_dataset(seed=seed, **simulation)
        train = dataset.splits["train"]
        if effects := Channel.of(augment).effects:
            train = augment_split(train, effects, dataset.limits, seed)
        rotates_phase = any_phase and not _draws_new_phases(**simulation)
    if rotates_phase:
        train = augment_split(train, (FrequencyOffset(most=0),), dataset.limits, seed ^ 1)
    # The shipped config has the keys of both sources, so the inactive source's keys are accepted at
    # their defaults.
    defaults = {"split_version": SPLIT_VERSION} | config.load("ascldnn").data.to_dict()
    inactive_settings = simulation if path else split_settings
    if keys := ", ".join(
        f"data.{key}" for key in inactive_settings if inactive_settings[key] != defaults.get(key)
    ):
        cause = f"setting {keys} has no effect {'with' if path else 'without'} data.path"
        dataset = replace(
            dataset, unused_settings_error=f"{cause}; keep the value of --config=radioml"
        )
    if check:
        shipped_models = model_storage.list_shipped_models()
        require(
            check["model"] in shipped_models,
            f"data.check.model must be one of {', '.join(shipped_models)}, not {check['model']!r}",
        )
        limits = replace(dataset.limits, check_model=check["model"], check_labels=check["labels"])
        dataset = replace(dataset, limits=limits)
    return replace(dataset, splits={**dataset.splits, "train": train})


def _draws_new_phases(
    endless: bool, channel: Mapping[str, Any], training: Mapping[str, Any] | None = None, **_: Any
) -> bool:
    """Returns True if the simulator already draws a new phase for every frame in every epoch."""
    effects = Channel.of(
        config.merge_settings(channel, (training or {}).get("channel", {}))
    ).effects
    return endless and any(isinstance(e, FrequencyOffset) and e.share == 1 for e in effects)


def _build_simulated_dataset(
    *,
    seed: int,
    modulations: tuple[str, ...],
    examples: Mapping[str, int],
    endless: bool,
    training: Mapping[str, Any] | None = None,
    **protocol: Any,
) -> Dataset:
    """Returns a data set with `examples[split]` simulated frames of each modulation at each SNR.

    Args:
      training: overrides of `protocol` for the training split only.
      protocol: the arguments of `FrameSimulator`.
    """
    require(
        len(set(modulations)) == len(modulations) >= 2,
        f"data.modulations must name two or more modulations, each once, not {modulations}",
    )
    train, test = simulated.build_simulators(
        partial(FrameSimulator, modulations), protocol, training
    )
    length, samples_per_symbol = test.source.length, float(np.mean(test.source.samples_per_symbol))
    limits = Limits(length, length, "iq", pools=True, samples_per_symbol=samples_per_symbol)
    splits = simulated.build_splits(train, test, seed=seed, examples=examples, endless=endless)
    error = simulated.describe_unknown_settings(registry.modulations, protocol, training)
    return Dataset(modulations, limits, splits, unused_settings_error=error)


class FrameSimulator(simulated.Simulator):
    """Simulates frames of the named `modulations`.

    Args:
      settings: the keyword arguments of each modulation, by name.
      source: the remaining arguments of `FrameSource`.
    """

    def __init__(
        self,
        modulations: tuple[str, ...],
        *,
        snr_db: tuple[float, ...],
        settings: Mapping[str, Mapping[str, Any]],
        channel: Mapping[str, Mapping[str, Any]],
        **source: Any,
    ) -> None:
        super().__init__(np.arange(len(modulations)), snr_db)
        modulators = registry.modulations.build_each(modulations, settings)
        self.source = FrameSource(modulators, Channel.of(channel), **source)

    def render_example(
        self, key: jax.Array, kind: jax.Array, snr_db: jax.Array
    ) -> tuple[Any, Any, dict]:
        signal, clock = self.source.simulate_frame(key, kind.astype(int), snr_db)
        return signal, jnp.int32(self.source.length), clock
