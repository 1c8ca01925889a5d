"""Distributions of the carrier frequency and the bandwidth of a radar pulse.

A waveform draws its frequencies from a `BandDistribution`, so any waveform can be combined with any
distribution. All frequencies are normalised.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from radjax.errors import require
from radjax.signals import draws


class BandDistribution(Protocol):
    """The interface through which a waveform draws the normalised frequencies of one pulse."""

    def adapt_to_pulse(self, length: jax.Array, iq: jax.Array) -> Self:
        """Returns the distribution for a pulse of `length` samples, complex if `iq` is true."""

    def draw_carrier(self, key: jax.Array, bandwidth: ArrayLike) -> jax.Array:
        """Returns a random centre frequency for a signal of the normalised `bandwidth`."""

    def draw_sweep_band(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns a random centre frequency and bandwidth for a frequency sweep."""

    def draw_tones(self, key: jax.Array, tone_count: int, chip_count: ArrayLike) -> jax.Array:
        """Returns `[tone_count]` random ascending frequencies for a code of `chip_count` chips."""

    def draw_tone_grid(self, key: jax.Array, tone_count: ArrayLike) -> tuple[jax.Array, jax.Array]:
        """Returns a random centre and span for `tone_count` evenly spaced tones, one per chip."""


@dataclass(frozen=True)
class PaperBand:
    """Uniform frequencies between fixed edges for any pulse length, as in the paper's Table 1.

    Attributes:
      edges: the lowest and the highest frequency.
      bandwidth: the range of a sweep's bandwidth.
      tone_gap: the minimum spacing of FSK tones.
    """

    edges: draws.Range = (0.05, 0.45)
    bandwidth: draws.Range = (0.005, 0.25)
    tone_gap: float = 0.005

    def __post_init__(self) -> None:
        draws.require_range("data.band.edges", self.edges, -0.5, 0.5)
        low, high = self.edges
        draws.require_range("data.band.bandwidth", self.bandwidth, 0, high - low)
        require(
            0 <= 3 * self.tone_gap < high - low,
            f"data.band.tone_gap must be non-negative and let four tones fit within "
            f"data.band.edges={self.edges}, got {self.tone_gap}",
        )

    def adapt_to_pulse(self, length: jax.Array, iq: jax.Array) -> Self:
        return self

    def draw_carrier(self, key: jax.Array, bandwidth: ArrayLike) -> jax.Array:
        return draws.draw_uniform_array(key, *self.edges)

    def draw_sweep_band(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        width_key, position_key = jax.random.split(key)
        bandwidth = self._draw_bandwidth(width_key)
        lower_edge = draws.draw_uniform_array(
            position_key, self.edges[0], self.edges[1] - bandwidth
        )
        return lower_edge + bandwidth / 2, bandwidth

    def draw_tones(self, key: jax.Array, tone_count: int, chip_count: ArrayLike) -> jax.Array:
        low, high = self.edges
        return low + draws.draw_spaced_points(key, tone_count, high - low, self.tone_gap)

    def draw_tone_grid(self, key: jax.Array, tone_count: ArrayLike) -> tuple[jax.Array, jax.Array]:
        return self.draw_sweep_band(key)

    def _draw_bandwidth(self, key: jax.Array) -> jax.Array:
        return draws.draw_uniform_array(key, *self.bandwidth)


class EdgesFirstBand(PaperBand):
    """An alternative interpretation of Table 1, in which a sweep's edges are drawn uniformly.

    This is equivalent to redrawing both edges until the bandwidth is in range. If `edges` are W
    apart, the probability density of a bandwidth B is proportional to W - B.
    """

    def _draw_bandwidth(self, key: jax.Array) -> jax.Array:
        total_width, (min_bandwidth, max_bandwidth) = self.edges[1] - self.edges[0], self.bandwidth
        return total_width - jnp.sqrt(
            draws.draw_uniform_array(
                key, (total_width - max_bandwidth) ** 2, (total_width - min_bandwidth) ** 2
            )
        )


@dataclass(frozen=True)
class WholeBand:
    """Log-uniform spans, from the pulse's frequency resolution up, anywhere in the sampled band.

    Attributes:
      least_sweep: the minimum time-bandwidth product of a sweep.
      least_hop: the minimum spacing of adjacent tones, as a multiple of the chip rate.
      widest: the maximum span, as a fraction of the sampled band.
      length: the pulse length in samples, which `adapt_to_pulse` sets.
      low: the lower edge of the sampled band: 0 for real samples and -0.5 for IQ samples.
    """

    least_sweep: float = 16.0
    least_hop: float = 2.0
    widest: float = 0.7
    length: ArrayLike = 1
    low: ArrayLike = 0.0

    def __post_init__(self) -> None:
        require(
            0 < self.widest < 1, f"data.band.widest must lie between 0 and 1, got {self.widest}"
        )
        require(
            min(self.least_sweep, self.least_hop) > 0,
            "data.band.least_sweep and data.band.least_hop must be positive, "
            f"got {self.least_sweep} and {self.least_hop}",
        )

    def adapt_to_pulse(self, length: jax.Array, iq: jax.Array) -> Self:
        return replace(self, length=length, low=jnp.where(iq, -0.5, 0.0))

    def draw_carrier(self, key: jax.Array, bandwidth: ArrayLike) -> jax.Array:
        # The margin of 1 / length keeps a real tone from merging with its image at a band edge.
        margin = jnp.minimum(bandwidth / 2 + 1 / self.length, (0.5 - self.low) / 2)
        return draws.draw_uniform_array(key, self.low + margin, 0.5 - margin)

    def draw_sweep_band(self, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self._draw_span(key, self.least_sweep / self.length)

    def draw_tones(self, key: jax.Array, tone_count: int, chip_count: ArrayLike) -> jax.Array:
        span_key, inner_key = jax.random.split(key)
        min_spacing = self.least_hop * chip_count / self.length
        centre, span = self._draw_span(span_key, (tone_count - 1) * min_spacing)
        min_spacing = jnp.minimum(min_spacing, span / (tone_count - 1))
        inner_offsets = min_spacing + draws.draw_spaced_points(
            inner_key, tone_count - 2, span - 2 * min_spacing, min_spacing
        )
        return centre - span / 2 + jnp.hstack([0.0, inner_offsets, span])

    def draw_tone_grid(self, key: jax.Array, tone_count: ArrayLike) -> tuple[jax.Array, jax.Array]:
        return self._draw_span(key, (tone_count - 1) * self.least_hop * tone_count / self.length)

    def _draw_span(self, key: jax.Array, min_span: ArrayLike) -> tuple[jax.Array, jax.Array]:
        """Returns a random centre and span. The maximum span takes precedence over `min_span`."""
        width_key, position_key = jax.random.split(key)
        max_span = self.widest * (0.5 - self.low)
        span = draws.draw_log_uniform(width_key, jnp.minimum(min_span, max_span), max_span)
        return self.draw_carrier(position_key, span), span


@dataclass(frozen=True)
class CentredBand(WholeBand):
    """A degenerate distribution: the centre is 0 Hz, and sweeps and tone sets cover `span`."""

    span: ArrayLike = 0.1

    def draw_carrier(self, key: jax.Array, bandwidth: ArrayLike) -> jax.Array:
        return jnp.zeros(())

    def _draw_span(self, key: jax.Array, min_span: ArrayLike) -> tuple[jax.Array, jax.Array]:
        return jnp.zeros(()), jnp.asarray(self.span)


BANDS = {"paper": PaperBand, "edges_first": EdgesFirstBand, "whole": WholeBand}
