from itertools import product

import numpy as np
import pytest

from radjax import InputError
from radjax.readers import formats, plausibility

SAMPLE_INDEX = np.arange(4000)


def make_noise(rng):
    return rng.normal(size=(len(SAMPLE_INDEX), 2)) @ [1, 1j]


def make_capture(rng, noise_std, amplitude):
    """Returns a chirp in noise as `[samples, 2]` I and Q, relative to full scale."""
    samples = noise_std * make_noise(rng) + amplitude * np.exp(1e-4j * SAMPLE_INDEX**2) * (
        abs(SAMPLE_INDEX - 1600) < 600
    )
    return np.c_[samples.real, samples.imag]


def quantize_values(values, dtype):
    """Returns `values` as `dtype`. For integers, 1 is full scale and larger values are clipped."""
    if (dtype := np.dtype(dtype)).kind == "f":
        return values.astype(dtype)
    half_range = 2.0 ** (8 * dtype.itemsize - 1)
    codes = np.round(values * half_range + (half_range - 0.5) * (dtype.kind == "u"))
    return np.clip(codes, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@pytest.mark.parametrize(
    ("actual_dtype", "declared_dtype", "expected_datatype"),
    [
        *(("i1", "u1", "ci8"), ("u1", "i1", "cu8"), ("<i2", "<u2", "ci16_le")),
        *(("<u2", "<i2", "cu16_le"), ("<f4", "<f8", "cf32_le"), ("<f8", "<f4", "cf64_le")),
        *((">f4", ">f8", "cf32_be"), (">f4", "<f4", "cf32_be"), ("<i2", "<f4", "ci16_le")),
        *(("u1", "<f4", "cu8"), ("i1", "<f4", "ci8"), ("<f4", "<i2", "cf32_le")),
    ],
)
def test_check_datatype_rejects_wrong_type_and_suggests_actual_type(
    actual_dtype, declared_dtype, expected_datatype
):
    for noise_std, amplitude in product([0.006, 0.02, 0.1, 0.25], [0, 0.2, 0.9]):
        words = quantize_values(
            make_capture(np.random.default_rng(0), noise_std, amplitude), actual_dtype
        ).ravel()
        with pytest.raises(
            InputError, match=f"look like {expected_datatype} .*; use {expected_datatype}$"
        ):
            plausibility.check_datatype(
                words.view(declared_dtype).reshape(-1, 2), is_iq=True, remedy_template="use {}"
            )


@pytest.mark.parametrize(
    ("actual_dtype", "declared_dtype", "expected_datatype"),
    [
        *(("<i2", "i1", "ci16_le"), ("<i2", "u1", "ci16_le"), (">i2", "<i2", "ci16_be")),
        *(("i1", "<i2", "ci8"), ("u1", "<i2", "cu8")),
    ],
)
def test_check_datatype_rejects_wrong_integer_width_or_byte_order(
    actual_dtype, declared_dtype, expected_datatype
):
    for noise_std, amplitude in product([0.03, 0.1], [0.2, 0.5]):
        words = quantize_values(
            make_capture(np.random.default_rng(0), noise_std, amplitude), actual_dtype
        ).ravel()
        with pytest.raises(InputError, match=f"look like {expected_datatype} "):
            plausibility.check_datatype(
                words.view(declared_dtype).reshape(-1, 2), is_iq=True, remedy_template=""
            )


@pytest.mark.parametrize("original_dtype", ["i2", "f4"])
def test_check_datatype_rejects_upcast_float64_declared_as_float32(original_dtype):
    words = quantize_values(
        make_capture(np.random.default_rng(0), 0.02, 0.5), original_dtype
    ).astype("<f8")
    with pytest.raises(InputError, match="look like cf64_le"):
        plausibility.check_datatype(
            words.view("<f4").reshape(-1, 2), is_iq=True, remedy_template=""
        )


def make_valid_signal(rng):
    """Returns a random `[samples, 2]` signal that may be noisy, offset, gated or overdriven."""
    symbols = rng.choice([-1, 1], (len(SAMPLE_INDEX), 2))[
        SAMPLE_INDEX // rng.choice([1, 8, 100])
    ] @ [1, 1j]
    tone = np.exp(2j * np.pi * rng.choice([0, 0.25, 0.5, 1 / 64, rng.random()]) * SAMPLE_INDEX)
    waveforms = [
        tone,
        np.exp(1e-4j * SAMPLE_INDEX**2),
        symbols,
        symbols.real + 0j,
        symbols * tone,
        make_noise(rng),
    ]
    waveforms += [
        1j * tone.imag,
        tone * np.exp(-(((SAMPLE_INDEX - 2000) / 200) ** 2)),
        np.tanh(9 * tone.real) + 0j,
    ]
    samples = waveforms[rng.integers(len(waveforms))] * rng.choice(
        [1e-3, 0.1, 0.5, 0.8, 0.9, 0.99, 2, 30]
    )
    samples = samples * (rng.integers(2) or abs(SAMPLE_INDEX - 1600) < 600)
    samples += rng.choice([0, 0, 0.003, 0.03, 0.1, 0.3]) * make_noise(rng)
    samples += rng.choice([0, 0, 0, 0.05, 0.9]) * np.exp(2j * np.pi * rng.random())
    return np.c_[samples.real, samples.imag][: rng.choice([130, 600, len(SAMPLE_INDEX)])]


def test_check_datatype_accepts_valid_signals():
    for seed in range(100):
        values = make_valid_signal(np.random.default_rng(seed))
        for dtype, component_count in product(["i1", "u1", "<i2", "<i4", "<f4", "<f8"], [1, 2]):
            words = quantize_values(values[:, :component_count], dtype)
            plausibility.check_datatype(
                words, is_iq=component_count == 2, remedy_template=f"seed {seed}"
            )


def test_check_datatype_accepts_third_party_recordings(shared):
    paths = [*shared.glob("air/*.sigmf-meta"), *shared.glob("formats/*.sigmf-meta")]
    paths += shared.glob("formats/*.wav")
    datatypes = dict.fromkeys(paths) | {
        path: datatype
        for directory, datatype in {"nextrad": "ci16_le", "usrp": "cf32_le"}.items()
        for path in (shared / directory).iterdir()
    }
    assert len(datatypes) > 80
    for path, datatype in datatypes.items():
        assert all(
            sum(map(len, recording.iter_blocks()))
            for recording in formats.read(path, datatype=datatype)
        )
