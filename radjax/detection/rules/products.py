"""Regions that a stronger signal has caused: clicks, skirts, echoes, harmonics and images."""

from collections.abc import Sequence

from radjax.detection.rules.region import (
    CLICK,
    COMPONENT_RATIO,
    MARGINAL,
    SLACK,
    THIN,
    TONE_BINS,
    Region,
    close_in_time,
)

_DYNAMIC_RANGE = 1e-5  # No receiver is clean this far below a signal.
_ECHO = 0.003  # Of a signal's power, which may come just before or after it.
_SIDELOBE_REACH = 6  # Widths of a signal, within which a thin, wide region is its sidelobe.
_HIGHEST_HARMONIC = 7  # The k-th is k times as wide. What is wider is a sideband of fast keying.
_SHORT_PULSE = 128  # Frames.
_SLIGHT = MARGINAL / 4  # Energy that a small error in the floor or a skirt may leave.


def find_products(regions: Sequence[Region], steady: Sequence[Region]) -> dict[Region, Region]:
    """Gives each product among the regions, with the region or steady signal that caused it."""
    pairs = close_in_time(regions, 2 * CLICK)
    weaker = [(a, b) if a.power < b.power else (b, a) for a, b in pairs]
    products = {part: whole for part, whole in weaker if _is_product(part, whole)}

    # A harmonic comes in pieces where it crosses another or the end of the band.
    clear = [(part, whole) for part, whole in products.items() if part.energy > 2 * MARGINAL]
    near = range(-SLACK, SLACK + 1)
    edges = {(whole, edge + by) for part, whole in clear for edge in part[:2] for by in near}
    for part, whole in weaker if edges else ():
        if _is_beneath(part, whole) and {(whole, part.first), (whole, part.last)} & edges:
            products[part] = whole

    for whole in steady:
        products |= {p: whole for p in regions if _is_skirt(p, whole) or _is_click(p, whole)}
    return products


def is_harmonic(product: Region, whole: Region) -> bool:
    """Whether it lasts, unlike a click, and lies apart, unlike a sidelobe. Images count too."""
    is_apart = not product.is_in_band_of(whole, whole.width)
    is_alike = (
        3 * product.length > whole.length and product.width <= _HIGHEST_HARMONIC * whole.width
    )
    return is_apart and is_alike and _is_beneath(product, whole)


def _is_product(part: Region, whole: Region) -> bool:
    if part.power < _DYNAMIC_RANGE * whole.power or _is_skirt(part, whole):
        return True
    abuts = min(abs(part.first - whole.last), abs(whole.first - part.last)) <= SLACK
    if abuts and part.power < _ECHO * whole.power and 2 * part.length < whole.length:
        return True
    return _is_beneath(part, whole) and (
        part.energy < _SLIGHT
        or part.is_scattered
        or part.is_in_band_of(whole)
        or _is_in_step(part, whole)
        or _is_click(part, whole)
    )


def _is_beneath(part: Region, whole: Region) -> bool:
    return part.power * COMPONENT_RATIO < whole.power and part.is_during(whole)


def _is_in_step(part: Region, whole: Region) -> bool:
    """A pulse's harmonic may show in part. Among long signals, one common edge may be chance."""
    if whole.length <= _SHORT_PULSE:
        return part.shares_an_edge_with(whole)
    return max(abs(part.first - whole.first), abs(part.last - whole.last)) <= part.slack + CLICK


def _is_click(part: Region, whole: Region) -> bool:
    """It is brief, and slight or close by. A short pulse in another band is neither."""
    if part.length > CLICK or not _is_beneath(part, whole):
        return False
    is_slight = part.energy < MARGINAL or part.power < _ECHO * whole.power
    return is_slight or part.is_in_band_of(whole, TONE_BINS + whole.width)


def _is_skirt(part: Region, whole: Region) -> bool:
    """It is thin, and touches a clear signal or is wide and near one, for most of its time."""
    if part.density > THIN or whole.density < 2 * THIN:
        return False
    overlap = min(part.last, whole.last) - max(part.first, whole.first)
    is_wide = part.width > TONE_BINS and part.power * COMPONENT_RATIO < whole.power
    is_near = part.is_in_band_of(whole, TONE_BINS + is_wide * _SIDELOBE_REACH * whole.width)
    return is_near and overlap >= (1 if part.energy < _SLIGHT else 0.6 * part.length)
