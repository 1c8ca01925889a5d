"""A rectangle in the time-frequency plane."""

from typing import NamedTuple

from radjax.dsp.spectra import wrap_frequency


class Box(NamedTuple):
    """A rectangle in the time-frequency plane.

    `start` and `length` are in samples. `centre` and `bandwidth` are normalised frequencies, which
    are fractions of the sample rate.
    """

    start: int
    length: int
    centre: float = 0.0
    bandwidth: float = 1.0

    @property
    def stop(self) -> int:
        """The index of the first sample after the box."""
        return self.start + self.length

    @property
    def band(self) -> tuple[float, float]:
        """The lower and upper edge of the box, as normalised frequencies."""
        return self.centre - self.bandwidth / 2, self.centre + self.bandwidth / 2

    def overlap(self, other: "Box") -> int:
        """Returns the number of samples that both boxes span, or minus the gap between them."""
        return min(self.stop, other.stop) - max(self.start, other.start)

    def band_gap(self, other: "Box") -> float:
        """Returns the normalised frequency gap between the two bands, or minus their overlap.

        Frequencies wrap at ±0.5.
        """
        return (
            abs(wrap_frequency(self.centre - other.centre)) - (self.bandwidth + other.bandwidth) / 2
        )

    def holds(self, frequency: float, slack: float = 0.0) -> bool:
        """Returns True if `frequency` is in the band or within `slack` of it, both normalised."""
        return self.band_gap(Box(0, 0, frequency, 0)) <= slack

    def around(self, other: "Box") -> "Box":
        """Returns the smallest box that contains both this box and `other`."""
        start, stop = min(self.start, other.start), max(self.stop, other.stop)
        low, high = min(self.band[0], other.band[0]), max(self.band[1], other.band[1])
        return Box(start, stop - start, (low + high) / 2, high - low)
