"""Simulated radar pulses."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radjax import labels, registry
from radjax.classification.limits import Limits
from radjax.data import simulated
from radjax.data.augment import augment_split
from radjax.data.dataset import Dataset
from radjax.errors import require
from radjax.signals.bands import BANDS
from radjax.signals.channel import Channel
from radjax.signals.pulse import ABSENT, MAX_COMPONENTS, Pulse, PulseSource


@registry.datasets.register("radar_pulses")
def build_radar_pulse_dataset(
    *,
    seed: int,
    waveforms: tuple[str, ...],
    examples: Mapping[str, int],
    endless: bool,
    pairs: bool = True,
    components: int = 2,
    lasting: tuple[float, float] = (1.0, 1.0),
    snr_of: str = "sum",
    strangers: tuple[str, ...] = (),
    shortens: bool = False,
    training: Mapping[str, Any] | None = None,
    augment: Mapping[str, Mapping[str, Any]] | None = None,
    **protocol: Any,
) -> Dataset:
    """Returns simulated pulses of one or more waveforms, `examples[split]` per class and SNR.

    Args:
      endless: whether every training epoch draws new examples.
      pairs: whether a pulse may have several components, up to `components`.
      lasting: the range of each component's duration, as a fraction of the pulse.
      snr_of: "sum" for the components' summed power, or "stronger" for that of the strongest.
      strangers: out-of-set waveforms, labelled `unknown`. If there are any, `noise` is also a
        class.
      shortens: whether a model trained on this data set shortens longer pulses, or rejects them.
      training: overrides of `protocol` for the training split only.
      augment: the channel effects that are applied anew to the training pulses in each epoch.
      protocol: the arguments of `PulseSimulator`.
    """
    require(
        len(set(waveforms)) == len(waveforms) >= 1,
        f"data.waveforms must name one or more waveforms, each once, not {waveforms}",
    )
    require(
        1 <= components <= MAX_COMPONENTS,
        f"data.components must be 1 to {MAX_COMPONENTS}, not {components}",
    )
    protocol |= {"components": components, "lasting": lasting, "snr_of": snr_of}
    mixtures = labels.list_mixtures(waveforms, components if pairs else 1)
    classes = (*mixtures, labels.UNKNOWN, labels.NOISE) if strangers else mixtures
    build = partial(PulseSimulator, classes, waveforms, strangers)
    train, test = simulated.build_simulators(build, protocol, training)
    splits = simulated.build_splits(train, test, seed=seed, examples=examples, endless=endless)
    sources = (train.source, test.source)
    iq_fractions = {source.iq_share for source in sources}
    limits = Limits(
        min_length=min(source.length[0] for source in sources),
        max_length=max(source.length[1] for source in sources),
        samples="real" if iq_fractions == {0} else "iq" if iq_fractions == {1} else "any",
        shortens=shortens,
    )
    if effects := Channel.of(augment or {}).effects:
        splits["train"] = augment_split(splits["train"], effects, limits, seed)
    error = simulated.describe_unknown_settings(registry.waveforms, protocol, training)
    return Dataset(classes, limits, splits, unused_settings_error=error)


class PulseSimulator(simulated.Simulator):
    """Simulates pulses of the given classes.

    Args:
      strangers: the out-of-set waveforms, which make up the class `unknown`.
      single_weight: the frequency of every other class relative to a multi-component class.
      settings: the keyword arguments of each waveform, by name.
      source: the remaining arguments of `PulseSource`.
    """

    has_branches = True

    def __init__(
        self,
        classes: tuple[str, ...],
        waveforms: tuple[str, ...],
        strangers: tuple[str, ...],
        *,
        snr_db: tuple[float, ...],
        band: Mapping[str, Any],
        settings: Mapping[str, Mapping[str, Any]],
        channel: Mapping[str, Mapping[str, Any]],
        single_weight: int = 1,
        **source: Any,
    ) -> None:
        require(single_weight >= 1, f"data.single_weight must be 1 or more, not {single_weight}")
        names = (*waveforms, *strangers)
        self.source = PulseSource(
            waveforms=registry.waveforms.build_each(names, settings),
            band=registry.build_from_factories(BANDS, "band", **band),
            channel=Channel.of(channel),
            **source,
        )
        # A kind is a class index and its waveform indices. `unknown` has one kind for each
        # out-of-set waveform.
        special: dict[str, list] = {
            labels.UNKNOWN: [[name] for name in strangers],
            labels.NOISE: [[]],
        }
        self._kinds = np.array(
            [
                [
                    label,
                    *map(names.index, components),
                    *[ABSENT] * (self.source.slot_count - len(components)),
                ]
                for label, name in enumerate(classes)
                for components in special.get(name, [labels.split_components(name)])
                for _ in range(1 if len(components) > 1 else single_weight)
            ]
        )
        super().__init__(self._kinds[:, 0], snr_db)

    def render_example(
        self, key: jax.Array, kind: jax.Array, snr_db: jax.Array
    ) -> tuple[Any, Any, dict]:
        draw_key, noise_key = jax.random.split(key)
        pulse = self.source.draw(draw_key, jnp.asarray(self._kinds)[kind, 1:], snr_db)
        return (
            self.source.receive_pulse(noise_key, pulse, snr_db),
            pulse.length,
            self._collect_ground_truth(pulse),
        )

    def _collect_ground_truth(self, pulse: Pulse) -> dict[str, jax.Array]:
        field_names = ["iq", "inverted", "start", "duration", "rise", "power", "start_phase"]
        field_names += ["onset", "lasts"] * (self.source.lasting[0] < 1)
        active_power = jnp.where(pulse.power > 0, pulse.power / pulse.lasts, jnp.nan)
        ratio = jnp.where(
            (pulse.power > 0).sum() > 1, jnp.nanmin(active_power) / jnp.nanmax(active_power), 0
        )
        pulse_fields = {name: getattr(pulse, name) for name in field_names}
        return _collect_waveform_parameters(pulse) | pulse_fields | {"power_ratio": ratio}


def _collect_waveform_parameters(pulse: Pulse) -> dict[str, jax.Array]:
    """Returns the waveform parameters `[slots, ...]` by name, NaN where a component lacks one."""
    parameters, slot_count = {}, len(pulse.waveform)
    for name in sorted({name for params in pulse.params for name in params} - {"seed"}):
        by_waveform = {i: params[name] for i, params in enumerate(pulse.params) if name in params}
        selected = all_nan = jnp.full(
            (slot_count, max(x[0].size for x in by_waveform.values())), jnp.nan
        )
        for index, x in by_waveform.items():
            values = all_nan.at[:, : x[0].size].set(x.reshape(slot_count, -1).astype(float))
            selected = jnp.where(pulse.waveform[:, None] == index, values, selected)
        parameters[name] = (
            selected if any(x.ndim > 1 for x in by_waveform.values()) else selected[:, 0]
        )
    return parameters
