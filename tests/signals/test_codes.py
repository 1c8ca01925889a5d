from itertools import combinations

import numpy as np
import pytest

from radjax.signals import codes


def compute_sidelobes(phases):
    x = np.exp(2j * np.pi * phases)
    return abs(np.correlate(x, x, "full"))[len(x) :]


@pytest.mark.parametrize("chips", [3, 4, 5, 7, 11, 13])
def test_barker_peak_sidelobe_is_one(chips):
    assert len(codes.make_barker_code(chips)) == chips
    assert compute_sidelobes(codes.make_barker_code(chips) / 2).max() == pytest.approx(1)


@pytest.mark.parametrize(
    "code", [codes.make_frank_code, codes.make_p1_code, codes.make_p3_code, codes.make_p4_code]
)
@pytest.mark.parametrize("order", [4, 6, 8])
def test_polyphase_codes_have_flat_spectrum(code, order):
    assert abs(np.fft.fft(np.exp(2j * np.pi * code(order)))) == pytest.approx(order)


@pytest.mark.parametrize("code", [codes.make_frank_code, codes.make_p1_code, codes.make_p2_code])
@pytest.mark.parametrize("order", [4, 6, 8])
def test_stepped_codes_match_frank_peak_sidelobe(code, order):
    assert compute_sidelobes(code(order)).max() == pytest.approx(1 / np.sin(np.pi / order))


def test_polyphase_codes_match_published_formulas():
    m = 6
    j, i = (x.ravel() for x in np.mgrid[1 : m + 1, 1 : m + 1])
    k = np.arange(m * m)
    radians = {
        codes.make_frank_code: 2 * np.pi / m * (i - 1) * (j - 1),
        codes.make_p1_code: -np.pi / m * (m - (2 * j - 1)) * ((j - 1) * m + (i - 1)),
        codes.make_p2_code: -np.pi / (2 * m) * (2 * i - 1 - m) * (2 * j - 1 - m),
        codes.make_p3_code: np.pi * k**2 / m**2,
        codes.make_p4_code: np.pi * k**2 / m**2 - np.pi * k,
    }
    for code, expected in radians.items():
        assert np.exp(2j * np.pi * code(m)) == pytest.approx(np.exp(1j * expected))


@pytest.mark.parametrize("hops", range(4, 13))
def test_costas_codes_have_distinct_displacements(hops):
    assert len(codes.make_costas_codes(hops)) >= 4
    for code in codes.make_costas_codes(hops):
        assert sorted(code) == list(range(hops))
        displacements = [(j - i, code[j] - code[i]) for i, j in combinations(range(hops), 2)]
        assert len(set(displacements)) == len(displacements)
