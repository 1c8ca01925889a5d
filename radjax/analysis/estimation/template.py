"""Tabulates a registered waveform, so that it can be scaled to any length, carrier and span.

Time is normalised to run from 0 to 1 over the pulse. The waveform is sampled and rendered at one
fixed length around 0 Hz, so it compiles once for all the pulses that it is fitted to.
"""

from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from radjax.signals.bands import CentredBand
from radjax.signals.waveform import Params, Waveform

# Pulse length, in samples, at which the waveform is rendered.
_TEMPLATE_LENGTH = 2048
# Samples rendered beyond each end, since the detected edges may lie outside the pulse.
_MARGIN_LENGTH = 256
_SAMPLE_INDICES = np.arange(-_MARGIN_LENGTH, _TEMPLATE_LENGTH + _MARGIN_LENGTH, dtype=np.int32)
# Frequency span at which the waveform is rendered, as a normalised frequency.
_TEMPLATE_SPAN = 0.125
# Number of random parameter sets. With this many, one lies within a sixth of the span of any
# sinusoidal sweep, which is close enough for the Gauss-Newton iteration to converge.
_DRAW_COUNT = 256
# A parameter that takes more distinct values than this over the draws is treated as continuous.
_MAX_DISCRETE_VALUES = 32
# XLA options for small programs that take much longer to optimise than to run.
_UNOPTIMIZED_COMPILER_OPTIONS = {"xla_backend_optimization_level": 0}

# The normalised time of each table entry, including the margins.
TEMPLATE_TIMES = _SAMPLE_INDICES / _TEMPLATE_LENGTH


class WaveformTables(NamedTuple):
    """A waveform with one parameter set, evaluated at `TEMPLATE_TIMES`."""

    # `[times]` unwrapped phase, in cycles.
    phase: np.ndarray
    envelope: np.ndarray
    # `[continuous parameters, times]` derivatives of the phase.
    gradients: np.ndarray


class WaveformTemplate:
    """The distinct random parameter sets of a waveform, and its phase as a function of them."""

    def __init__(self, waveform: Waveform) -> None:
        self._waveform = waveform
        self._render = jax.jit(self._compute_tables)
        batched_params = jax.device_get(
            jax.jit(self._draw_parameters, compiler_options=_UNOPTIMIZED_COMPILER_OPTIONS)()
        )
        self._continuous_names = [
            name
            for name, values in batched_params.items()
            if values.dtype.kind == "f" and len(np.unique(values, axis=0)) > _MAX_DISCRETE_VALUES
        ]
        rows = np.hstack([values.reshape(_DRAW_COUNT, -1) for values in batched_params.values()])
        _, unique_indices = np.unique(rows, axis=0, return_index=True)
        self.draws = [
            {name: values[i] for name, values in batched_params.items()} for i in unique_indices
        ]
        # The standard deviation of each continuous parameter over the draws.
        self.parameter_deviations = np.hstack(
            [[], *(batched_params[name].std(0).ravel() for name in self._continuous_names)]
        )

    @cached_property
    def tables(self) -> list[WaveformTables]:
        """The tables of each parameter set in `draws`."""
        return [self.render(params) for params in self.draws]

    @cached_property
    def is_phase_code(self) -> bool:
        """True if the phase is piecewise constant, as for a carrier or a phase code."""
        return all(np.median(abs(np.diff(tables.phase))) < 1e-6 for tables in self.tables)

    def render(self, params: Params) -> WaveformTables:
        """Returns the tables for `params`, with zeros where they are undefined."""
        phase, envelope, gradients = np.split(np.nan_to_num(self._render(params)), [1, 2])
        return WaveformTables(np.unwrap(phase[0].astype(float), period=1), envelope[0], gradients)

    def apply_step(self, params: Params, step: np.ndarray) -> Params:
        """Returns `params` with `step` added to its continuous parameters.

        `step` has the same shape and order as `parameter_deviations`.
        """
        updated = dict(params)
        for name in self._continuous_names:
            increment, step = np.split(step, [params[name].size])
            updated[name] = params[name] + increment.reshape(params[name].shape).astype(np.float32)
        return updated

    def _draw_parameters(self) -> Params:
        length = jnp.int32(_TEMPLATE_LENGTH)
        band = CentredBand(span=_TEMPLATE_SPAN).adapt_to_pulse(length, jnp.bool(True))
        keys = jax.random.split(jax.random.key(0), _DRAW_COUNT)
        return jax.vmap(lambda key: self._waveform.draw(key, band, length))(keys)

    def _compute_tables(self, params: Params) -> jax.Array:
        n, length = jnp.asarray(_SAMPLE_INDICES), jnp.int32(_TEMPLATE_LENGTH)
        continuous, unravel = ravel_pytree([params[name] for name in self._continuous_names])

        def compute_phase(continuous: jax.Array) -> jax.Array:
            overrides = dict(zip(self._continuous_names, unravel(continuous), strict=True))
            return self._waveform.phase(params | overrides, n, length)

        envelope = jnp.broadcast_to(self._waveform.envelope(params, n, length), n.shape)
        gradients = jax.jacfwd(compute_phase)(continuous).T if self._continuous_names else ()
        return jnp.vstack([compute_phase(continuous), envelope, *gradients])
