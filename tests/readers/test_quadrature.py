import numpy as np
import pytest

from radjax import InputError
from radjax.readers import formats, quadrature

SAMPLE_INDEX = np.arange(4000)
SWEEP = np.exp(2j * np.pi * (0.1 * SAMPLE_INDEX + 1e-5 * SAMPLE_INDEX**2))
EARLY_GATE, LATE_GATE = abs(SAMPLE_INDEX - 1200) < 600, abs(SAMPLE_INDEX - 2000) < 600


def make_noisy_pairs(samples):
    return np.c_[samples.real, samples.imag] + np.random.default_rng(0).normal(
        0, 0.05, (len(SAMPLE_INDEX), 2)
    )


def make_binary_code(chip_length):
    return np.random.default_rng(chip_length).choice([-1, 1], len(SAMPLE_INDEX))[
        SAMPLE_INDEX // chip_length
    ]


@pytest.mark.parametrize(
    "second_signal", [0, 0.5 * SWEEP.real * EARLY_GATE, np.cos(2 * SAMPLE_INDEX) * LATE_GATE]
)
def test_read_array_requires_layout_for_real_signals_with_time_column(second_signal):
    table = np.c_[
        SAMPLE_INDEX * 1e-8, make_noisy_pairs(SWEEP.real * EARLY_GATE + 1j * second_signal)
    ]
    with pytest.raises(InputError, match="separate real signals; pass --layout=columns"):
        list(formats.read_array(table))
    for layout, expected_dtype_kinds in {"columns": "ff", "iq": "c"}.items():
        recordings = formats.read_array(table, layout=layout)
        assert (
            "".join(next(recording.iter_blocks()).dtype.kind for recording in recordings)
            == expected_dtype_kinds
        )


def test_are_separate_real_signals_is_false_for_iq():
    baseband_chirp = np.exp(2e-4j * (SAMPLE_INDEX - 1200) ** 2)
    fsk = np.exp(0.6j * np.cumsum(make_binary_code(20)))
    for samples in (
        0j * SAMPLE_INDEX,
        1 + 0j * SAMPLE_INDEX,
        SWEEP,
        baseband_chirp,
        fsk,
        *(make_binary_code(chip_length) + 0j for chip_length in (1, 4, 300)),
    ):
        for gate in (1, EARLY_GATE):
            assert not quadrature.are_separate_real_signals(
                make_noisy_pairs(samples * gate * np.exp(1j))
            )
