"""A rectangle of a spectrogram that holds a signal or part of one, and how two of them lie."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

SLACK = 2  # Frames by which the window blurs an edge.
CLICK = 4  # Frames over which a jump in phase or level is seen.
TONE_BINS = 4  # The width of a carrier.
MARGINAL = 1000  # A region of less energy may be all that shows of a longer signal.
THIN = 4  # Energy a cell. A region with less was found by sums, and is outlined coarsely.
COMPONENT_RATIO = 6.0  # A weaker part is a product of the receiver, and no second component.
BRIDGE = 32  # Frames without evidence that may lie within a faint signal.
_ROUGH = 25  # An edge is uncertain by as many frames as hold this much energy,
_ROUGHEST = 32  # up to so many.


class Region(NamedTuple):
    """Frames `first` up to `last` and bins `low` up to `high`."""

    first: int
    last: int
    low: int
    high: int
    power: float  # while it is on: the sum over its bins of what exceeds the floor
    energy: float  # that sum over its frames too, in units of the floor
    is_scattered: bool = False  # it shows in no one band, so its own is rough
    edges: tuple[float, float] | None = None  # in fractions of a frame, if its power is level

    @property
    def length(self) -> int:
        """The number of its frames."""
        return self.last - self.first

    @property
    def width(self) -> int:
        """The number of its bins."""
        return self.high - self.low

    @property
    def frames(self) -> slice:
        """Its rows of a spectrogram."""
        return slice(self.first, self.last)

    @property
    def band(self) -> slice:
        """Its columns of a spectrogram."""
        return slice(self.low, self.high)

    @property
    def density(self) -> float:
        """Its mean energy in a cell."""
        return self.energy / (self.length * self.width)

    @property
    def slack(self) -> float:
        """The frames by which its edges may be off."""
        rough = min(_ROUGHEST, _ROUGH * self.length / self.energy)
        return SLACK + rough + SLACK * (self.density < THIN)

    def is_during(self, other: "Region") -> bool:
        """Whether nearly all of its time is the other's."""
        overlap = min(self.last, other.last + CLICK) - max(self.first, other.first - CLICK)
        return overlap >= 0.9 * self.length and self.length <= other.length + CLICK

    def is_in_band_of(self, other: "Region", margin: int = TONE_BINS // 2) -> bool:
        """Whether half of its bins or more lie within `margin` of the other's."""
        shared = min(self.high, other.high + margin) - max(self.low, other.low - margin)
        return 2 * shared >= self.width and not other.is_scattered

    def shares_an_edge_with(self, other: "Region") -> bool:
        """Whether it starts or stops with the other."""
        return min(abs(self.first - other.first), abs(self.last - other.last)) <= self.slack

    def is_as_strong_as(self, other: "Region", ratio: float = COMPONENT_RATIO) -> bool:
        """Whether neither has `ratio` times the other's power."""
        return other.power / ratio < self.power < other.power * ratio


def union(regions: Sequence[Region]) -> Region:
    """Gives the region around them, with the power of the one that holds the most."""
    if len(regions) == 1:
        return regions[0]
    main = max(regions, key=lambda region: region.power * region.length)
    firsts, lasts, lows, highs, _, energies, _, edges = zip(*regions, strict=True)
    outer = (min(edges)[0], max(stop for _, stop in edges)) if all(edges) else None
    place = min(firsts), max(lasts), min(lows), max(highs)
    return Region(*place, main.power, sum(energies), main.is_scattered, outer)


def close_in_time(regions: Sequence[Region], reach: int) -> Iterator[tuple[Region, Region]]:
    """Yields the pairs (earlier, later) that overlap, or lie within `reach` frames."""
    regions = sorted(regions, key=lambda region: region[:4])
    for i, earlier in enumerate(regions):
        for j in range(i + 1, len(regions)):
            if regions[j].first > earlier.last + reach:
                break
            yield earlier, regions[j]
