from radjax.detection.rules.products import is_harmonic
from radjax.detection.rules.region import Region


def test_what_is_wider_than_any_harmonic_is_not_filtered_out_as_one():
    carrier = Region(0, 10, 100, 104, 1000.0, 1e5)
    third, sideband = (Region(0, 10, 10, 10 + width, 10.0, 1e3) for width in (12, 60))
    assert is_harmonic(third, carrier)
    assert not is_harmonic(sideband, carrier)
