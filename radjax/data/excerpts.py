"""Simulated excerpts of detected signals: radio transmissions, radar pulses and noise."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax import registry
from radjax.classification import model_storage
from radjax.classification.families import get_families
from radjax.classification.limits import Limits
from radjax.data import simulated
from radjax.data.dataset import Dataset
from radjax.dsp.excerpt import EXCERPT_LENGTH
from radjax.errors import require
from radjax.labels import NOISE, PULSE, UNKNOWN
from radjax.signals.bands import BANDS
from radjax.signals.channel import Channel
from radjax.signals.excerpt import ExcerptSource

# The length, in samples, of the shortest pulse that the detector reports.
_MIN_PULSE_LENGTH = 16


@registry.datasets.register("excerpts")
def build_excerpt_dataset(
    *,
    seed: int,
    examples: Mapping[str, int],
    endless: bool,
    pulse_model: str,
    short_pulse_model: str | None = None,
    **protocol: Any,
) -> Dataset:
    """Returns a data set with `examples[split]` of each kind at each SNR, times the kind's weight.

    Args:
      endless: whether every training epoch draws new examples.
      pulse_model: the shipped model that classifies what the trained model labels `pulse`.
      short_pulse_model: a shipped model with the same classes, for the pulses that fit it.
      protocol: the arguments of `ExcerptSimulator`.
    """
    shipped = {
        n: model_storage.read_migrated_description(model_storage.find_model_directory(n))
        for n in model_storage.list_shipped_models()
    }
    shortening_models = [name for name, model in shipped.items() if model["limits"].get("shortens")]
    require(
        pulse_model in shortening_models,
        f"data.pulse_model must be {' or '.join(shortening_models)}, not {pulse_model!r}",
    )
    classes = {name: model["task"]["classes"] for name, model in shipped.items()}
    compatible_models = [name for name in shipped if classes[name] == classes[pulse_model]]
    require(
        not short_pulse_model or short_pulse_model in compatible_models,
        f"data.short_pulse_model must be empty, or {' or '.join(compatible_models)}, "
        f"not {short_pulse_model!r}",
    )
    simulator = ExcerptSimulator(**protocol)
    splits = simulated.build_splits(
        simulator, simulator, seed=seed, examples=examples, endless=endless
    )
    limits = Limits(
        _MIN_PULSE_LENGTH,
        EXCERPT_LENGTH,
        "any",
        excerpts=True,
        pulse_model=pulse_model,
        short_pulse_model=short_pulse_model,
    )
    return Dataset(simulator.classes, limits, splits)


class ExcerptSimulator(simulated.Simulator):
    """Simulates each of the `transmissions`, a `pulse` of one or two `waveforms`, and `noise`.

    Each transmission is a separate class, unless its family is `unknown` or `noise`.

    Args:
      weights: the relative frequency of each of these kinds, by name. The default is 1.
      snr_db: the SNRs, measured within the signal's band.
      settings: the keyword arguments of each waveform and transmission, by kind and then by name.
      source: the remaining arguments of `ExcerptSource`.
    """

    has_branches = True

    def __init__(
        self,
        *,
        transmissions: tuple[str, ...],
        waveforms: tuple[str, ...],
        weights: Mapping[str, int],
        snr_db: tuple[float, ...],
        band: Mapping[str, Any],
        settings: Mapping[str, Mapping[str, Any]],
        channel: Mapping[str, Mapping[str, Any]],
        **source: Any,
    ) -> None:
        require(
            transmissions and waveforms,
            "data.transmissions and data.waveforms must each have at least one name, "
            f"not {transmissions} and {waveforms}",
        )
        require(
            min(weights.values(), default=1) >= 1,
            f"data.weights must be 1 or more, not {dict(weights)}",
        )
        self.source = ExcerptSource(
            registry.transmissions.build_each(transmissions, settings["transmissions"]),
            registry.waveforms.build_each(waveforms, settings["waveforms"]),
            registry.build_from_factories(BANDS, "band", **band),
            Channel.of(channel),
            **source,
        )
        kinds, special = (*transmissions, PULSE, NOISE), (UNKNOWN, PULSE, NOISE)
        pairs = zip(kinds, get_families(kinds), strict=True)
        kind_labels = [family if family in special else kind for kind, family in pairs]
        self.classes = (
            *dict.fromkeys(name for name in kind_labels if name not in special),
            *special,
        )
        self._kinds = np.repeat(np.arange(len(kinds)), [weights.get(kind, 1) for kind in kinds])
        super().__init__(
            np.array([self.classes.index(kind_labels[i]) for i in self._kinds]), snr_db
        )

    def render_example(
        self, key: jax.Array, kind: jax.Array, snr_db: jax.Array
    ) -> tuple[Any, Any, dict]:
        return *self.source.simulate_excerpt(key, jnp.asarray(self._kinds)[kind], snr_db), {}
