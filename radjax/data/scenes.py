"""Simulated multi-signal scenes with their boxes, for training and evaluating a detector."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax import registry
from radjax.classification.families import get_families
from radjax.classification.limits import Limits
from radjax.data import simulated
from radjax.data.dataset import Dataset
from radjax.signals.channel import Channel
from radjax.signals.scene import SceneSource, SizeRanges


@registry.datasets.register("scenes")
def build_scene_dataset(
    *, seed: int, examples: Mapping[str, int], endless: bool, **protocol: Any
) -> Dataset:
    """Returns a data set with `examples[split]` scenes at each SNR.

    Every example has the label `scene`. Its ground truth is in the columns `box_label`,
    `box_family`, `box_start` and so on, each `[signals]`. An absent signal has a `box_length` of 0.

    Args:
      endless: whether every training epoch draws new examples.
      protocol: the arguments of `SceneSimulator`.
    """
    simulator = SceneSimulator(**protocol)
    splits = simulated.build_splits(
        simulator, simulator, seed=seed, examples=examples, endless=endless
    )
    length, names = simulator.source.length, simulator.names
    # An absent signal has index -1, which selects the empty name at the end.
    truth_names = {"box_label": (*names, ""), "box_family": (*get_families(names), "")}
    return Dataset(("scene",), Limits(length, length, "iq"), splits, truth_names=truth_names)


class SceneSimulator(simulated.Simulator):
    """Simulates scenes of the named radar `waveforms` and radio `transmissions`.

    Args:
      snr_db: the in-band SNRs of the weakest signals in a scene.
      settings: the keyword arguments of each waveform and transmission, by kind and then by name.
      source: the remaining arguments of `SceneSource`.
    """

    def __init__(
        self,
        *,
        waveforms: tuple[str, ...],
        transmissions: tuple[str, ...],
        snr_db: tuple[float, ...],
        settings: Mapping[str, Mapping[str, Any]],
        channel: Mapping[str, Mapping[str, Any]],
        pulses: Mapping[str, Any],
        bursts: Mapping[str, Any],
        **source: Any,
    ) -> None:
        super().__init__(np.zeros(1, int), snr_db)
        self.names = (*waveforms, *transmissions)
        self.source = SceneSource(
            registry.waveforms.build_each(waveforms, settings["waveforms"]),
            registry.transmissions.build_each(transmissions, settings["transmissions"]),
            Channel.of(channel),
            pulses=SizeRanges(**pulses),
            bursts=SizeRanges(**bursts),
            **source,
        )

    def render_example(
        self, key: jax.Array, kind: jax.Array, snr_db: jax.Array
    ) -> tuple[Any, Any, dict]:
        signal, boxes = jax.custom_batching.sequential_vmap(self.source.simulate_scene)(key, snr_db)
        truth = {f"box_{name}": value for name, value in boxes._asdict().items() if name != "kind"}
        return (
            signal,
            jnp.int32(len(signal)),
            truth | dict.fromkeys(("box_label", "box_family"), boxes.kind),
        )
