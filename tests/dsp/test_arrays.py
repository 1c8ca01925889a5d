import numpy as np
import pytest

from radjax.dsp.arrays import merge_iq, to_pulse_rows
from radjax.errors import InputError

I, Q = np.random.default_rng(0).integers(-99, 99, (2, 3, 20))  # noqa: E741


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (I[0], I[:1]),
        (I[:1], I[:1]),
        (I[:1].T, I[:1]),
        (I, I),
        (np.stack([I[0], Q[0]], axis=1), (I + 1j * Q)[:1]),
        (np.c_[np.arange(20), Q[0]], Q[:1]),
        ((I + 1j * Q)[:2], (I + 1j * Q)[:2]),
        (np.stack([I, Q], axis=1), I + 1j * Q),
        (np.stack([I, Q], axis=2), I + 1j * Q),
    ],
)
def test_to_pulse_rows_interprets_shapes(array, expected):
    np.testing.assert_array_equal(to_pulse_rows(array), expected, strict=False)
    assert to_pulse_rows(array).shape == expected.shape


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (I[:2], "I and Q, or two pulses"),
        (np.array(["a", "b"]), "real or complex numbers"),
        (np.zeros((0, 5)), "no samples"),
        (np.zeros((50, 3)), "pass `x.T`"),
        (3.0, "no samples"),
        (np.zeros((3, 4, 5)), "shape"),
        ([[1, 2, 3], [1]], "differ in length"),
    ],
)
def test_to_pulse_rows_rejects_invalid_arrays(array, message):
    with pytest.raises(InputError, match=message):
        to_pulse_rows(array)


def test_merge_iq_removes_unsigned_offset_and_keeps_padding():
    pulses = I + 1j * Q
    unsigned = np.pad(np.stack([I, Q], axis=1) + 2048, ((0, 0), (0, 0), (8, 3))).astype(np.uint16)
    expected = np.pad(pulses - pulses.mean(axis=1, keepdims=True), ((0, 0), (8, 3)))
    np.testing.assert_allclose(merge_iq(unsigned), expected, rtol=1e-4)
    np.testing.assert_allclose(merge_iq(unsigned[:, 0]), expected.real, rtol=1e-3)


def test_merge_iq_converts_16_bit_types_to_single_precision():
    assert merge_iq(I.astype(np.int16)).dtype == np.float32
    assert merge_iq(np.stack([I, Q], axis=1).astype(np.float16)).dtype == np.complex64
