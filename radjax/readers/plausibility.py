"""Statistical tests of whether stored words are consistent with their declared datatype.

A model would confidently misclassify samples that are decoded with the wrong datatype. A datatype
is rejected only if the bytes have the statistics of another. Clipping, DC offsets and silence do
not cause a rejection.
"""

import numpy as np

from radjax.errors import InputError

CHECKED_SAMPLE_COUNT = 2**17  # This many samples are tested at the start of a recording.
# The number of samples in a segment. Segments are tested separately so that a strong burst does not
# mask a weak segment.
_SEGMENT_LENGTH = 512
# The distribution of fewer values than this is not statistically significant.
_MIN_VALUE_COUNT = 128
# With fewer distinct levels than this, as in noiseless keying, any bit pattern is plausible.
_MIN_LEVEL_COUNT = 6
_MAX_SEGMENT_COUNT = 32  # At most this many segments are tested with `_is_centred`.
# The maximum fraction of values beyond 3/4 of full scale. A tone that is decoded with the wrong
# signedness has 0.16.
_MAX_OUTER_FRACTION = 0.03
# The smallest fraction of values that is significant, for example on each side of zero.
_MIN_FRACTION = 0.1
# The maximum ratio of the 10th to the 90th percentile of the magnitudes, which is 0.08 for noise
# and 0.16 for a tone. Keying just below full scale that is decoded with the wrong signedness is
# also centred on zero, but has no values near zero.
_MAX_QUANTILE_RATIO = 0.18
# The maximum count of the code nearest to zero, relative to the mean count per code. Noise has 1.3.
_MAX_ZERO_CODE_RATIO = 2
# The noise of a receiver at low gain stays within this many ADC codes of zero.
_LOW_GAIN_NOISE_CODES = 4
# The maximum median exponent difference between adjacent values of a signal. Random bits have 75.
_MAX_OCTAVES = 4
# Samples stay below this magnitude in any physical unit, but random exponent bits exceed it.
_MAX_FLOAT = 1e20
_DTYPE_KIND_NAMES = {"i": "signed", "u": "unsigned", "f": "floating-point"}


def check_datatype(words: np.ndarray, *, is_iq: bool, remedy_template: str) -> None:
    """Raises `InputError` if `words` appear to have a different datatype from `words.dtype`.

    Args:
      words: `[samples, components]` undecoded ADC values, with 1 component or 2 (I and Q).
      is_iq: whether the samples are complex.
      remedy_template: the remedy in the error message, with `{}` for the likely datatype.
    """
    words = np.ascontiguousarray(words[:CHECKED_SAMPLE_COUNT])
    likely_dtype = (
        _infer_dtype_from_floats(words)
        if words.dtype.kind == "f"
        else _infer_dtype_from_integers(words)
    )
    if likely_dtype is not None:
        description = f"{_DTYPE_KIND_NAMES[likely_dtype.kind]} " + (
            "bytes" if likely_dtype.itemsize == 1 else f"words of {8 * likely_dtype.itemsize} bits"
        )
        raise InputError(
            f"the samples look like {_format_datatype(likely_dtype, is_iq)} ({description}), and "
            f"not {_format_datatype(words.dtype, is_iq)}; "
            f"{remedy_template.format(_format_datatype(likely_dtype, is_iq))}"
        )


def _format_datatype(word_dtype: np.dtype, is_iq: bool) -> str:
    """Returns the SigMF datatype name, such as `ci16_le`."""
    byte_order_suffix = {"<": "_le", ">": "_be", "|": ""}[word_dtype.str[0]]
    return f"{'rc'[is_iq]}{word_dtype.kind}{8 * word_dtype.itemsize}{byte_order_suffix}"


def _infer_dtype_from_integers(words: np.ndarray) -> np.dtype | None:
    """Returns the likely true dtype of integer `words`, or None if their dtype is plausible."""
    word_dtype = words.dtype
    if word_dtype.itemsize <= 2 and _resembles_float32(words):
        return np.dtype("<f4")
    if len(words) < _MIN_VALUE_COUNT:
        return None
    if word_dtype.itemsize <= 2 and (other_dtype := _infer_width_and_byte_order(words)) is not None:
        return other_dtype
    half_range, segment_length = (
        2.0 ** (8 * word_dtype.itemsize - 1),
        min(_SEGMENT_LENGTH, len(words)),
    )
    values = (
        words[: len(words) // segment_length * segment_length]
        .T.reshape(words.shape[1], -1, segment_length)
        .astype(float)
    )
    # This centres the range, so that zero lies between two codes.
    values += 0.5 - half_range * (word_dtype.kind == "u")
    # The wrong signedness moves values near zero to both ends of the range. At least two segments
    # must show this, since one may do so at random.
    flipped_count = _count_centred_segments(values - np.copysign(half_range, values), half_range)
    if flipped_count > 1 and flipped_count > _count_centred_segments(values, half_range):
        return np.dtype(word_dtype.str.translate(str.maketrans("iu", "ui")))
    return None


def _infer_width_and_byte_order(words: np.ndarray) -> np.dtype | None:
    """Returns the likely 8-bit or 16-bit dtype if the width or byte order is wrong, else None.

    The test relies on the low byte of a 16-bit word being uniformly distributed.
    """
    byte_pairs = _view_as_dtype(words, "u1", 2)
    _, first_indices = np.unique(_view_as_dtype(words, "<u2", 1), return_index=True)
    # Fewer levels may not wrap the low byte around its range.
    if len(first_indices) < 4 * _MIN_VALUE_COUNT:
        return None
    # Each level is counted once, so that silence does not dominate the statistics.
    byte_lanes = byte_pairs[np.sort(first_indices)].T
    # The differences of a low byte are also uniform, unlike those of 8-bit noise or a sweep.
    is_uniform = [_is_uniform(lane >> 5) and _is_uniform(np.diff(lane) >> 5) for lane in byte_lanes]
    is_concentrated = [_compute_nonuniformity(lane >> 5) > _MIN_FRACTION for lane in byte_lanes]
    if min(len(np.unique(lane)) for lane in byte_lanes) < _MIN_LEVEL_COUNT:
        return None
    for low_byte_index, byte_order in enumerate("<>"):
        if is_uniform[low_byte_index] and is_concentrated[1 - low_byte_index]:
            return None if words.dtype.str[::2] == f"{byte_order}2" else np.dtype(f"{byte_order}i2")
    if words.itemsize == 1 or not all(is_concentrated):
        return None
    # The two bytes are I and Q if they have similar variance, near-zero mean and low correlation.
    for byte_dtype in map(np.dtype, ("i1", "u1")):
        values = byte_pairs.view(byte_dtype).T - 127.5 * (byte_dtype.kind == "u")
        min_std, max_std = np.sort(values.std(axis=1))
        are_similar = (
            max_std < min(1.25 * min_std, 64) and np.abs(values.mean(axis=1)).max() < min_std / 2
        )
        if are_similar and abs(np.corrcoef(values)[0, 1]) < 0.5:
            return byte_dtype
    return None


def _compute_nonuniformity(bin_indices: np.ndarray) -> float:
    """Returns the largest deviation from 1/8 of the relative frequencies of the bins 0 to 7."""
    return float(np.abs(np.bincount(bin_indices, minlength=8) / len(bin_indices) - 1 / 8).max())


def _is_uniform(bin_indices: np.ndarray) -> bool:
    # The second term is 3 standard deviations of a bin's relative frequency.
    return _compute_nonuniformity(bin_indices) < 0.01 + len(bin_indices) ** -0.5


def _count_centred_segments(values: np.ndarray, half_range: float) -> int:
    """Returns how many segments of `[components, segments, samples]` are centred on zero."""
    is_inside = (np.mean(np.abs(values) > 0.75 * half_range, axis=2) < _MAX_OUTER_FRACTION).all(
        axis=0
    )
    is_balanced = np.abs(np.mean(values > 0, axis=2) - 0.5) < 0.5 - _MIN_FRACTION
    segments = values[is_inside & is_balanced]
    return sum(map(_is_centred, segments[:: 1 + len(segments) // _MAX_SEGMENT_COUNT]))


def _is_centred(values: np.ndarray) -> bool:
    """Returns True if the histogram of `values` has neither a gap nor a clipping peak at zero."""
    distances = np.abs(values) - 0.5
    if distances.max() < _LOW_GAIN_NOISE_CODES:
        # Clipping yields almost only the two codes nearest to zero, and keying avoids them.
        fractions = np.mean(values == -0.5), np.mean(values == 0.5), np.mean(distances > 0)
        return bool(
            min(fractions) > _MIN_FRACTION and np.sum(distances == 0) > np.sum(distances == 1)
        )
    for side in (distances[values > 0], distances[values < 0]):
        levels, counts = np.unique(side, return_counts=True)
        lower, upper = np.quantile(side, [_MIN_FRACTION, 1 - _MIN_FRACTION])
        # The codes in use may be more than 1 apart.
        code_count = 1 + upper / np.diff(levels).min(initial=upper + 1)
        if (
            counts[0] - 2 > _MAX_ZERO_CODE_RATIO * len(side) / code_count
            or lower >= _MAX_QUANTILE_RATIO * upper
        ):
            return False
    return True


def _resembles_float32(words: np.ndarray) -> bool:
    """Returns True if 16-bit words alternate between uniform mantissas and narrow exponents."""
    word_pairs = _view_as_dtype(words, "<i2", 2)
    word_pairs = word_pairs[word_pairs.any(axis=1)]
    if len(word_pairs) < _MIN_VALUE_COUNT:
        return False
    # Low mantissa bits are uniformly distributed, and so are their differences.
    mantissa_bins = np.stack([word_pairs[1:, 0], np.diff(word_pairs[:, 0])]).view("<u2") >> 13
    exponents = word_pairs[:, 1] >> 7 & 0xFF
    is_signed = 0.25 < np.mean(word_pairs[:, 1] < 0) < 0.75
    # The magnitudes must be from 2**-31 to 2**17.
    is_in_range = np.mean(np.abs(exponents - 120) < 24) > 0.99
    # A keyed Q component has only a few distinct exponents.
    is_spread = len(np.unique(exponents[:_SEGMENT_LENGTH])) > _MAX_OCTAVES
    return bool(all(map(_is_uniform, mantissa_bins)) and is_signed and is_in_range and is_spread)


def _infer_dtype_from_floats(words: np.ndarray) -> np.dtype | None:
    """Returns the likely true dtype of float `words`, or None if their dtype is plausible."""
    word_dtype, byte_order = words.dtype, words.dtype.str[0]
    words = words.ravel()
    if word_dtype.itemsize not in (4, 8):
        return None
    # The high 32 bits of a float64 hold its sign and exponent, and the low 32 bits hold the least
    # significant bits of its mantissa.
    halves = _view_as_dtype(words, f"{byte_order}u4", 2).astype(np.uint32)[
        :, :: 1 if byte_order == "<" else -1
    ]
    halves = halves[(halves[:, 1] << 1 > 0) & (_extract_exponents(halves[:, 1]) < 255)]
    # Each level is counted once.
    low, high = halves[np.unique(halves[:, 1], return_index=True)[1]].T
    if len(halves) >= _MIN_VALUE_COUNT and len(high) >= _MIN_LEVEL_COUNT:
        have_similar_exponents = (
            np.median(np.abs(_extract_exponents(low) - _extract_exponents(high))) <= _MAX_OCTAVES
        )
        if (
            word_dtype.itemsize == 8
            and have_similar_exponents
            and len(np.unique(low)) >= _MIN_LEVEL_COUNT
        ):
            return np.dtype(f"{byte_order}f4")
        if word_dtype.itemsize == 4 and _resembles_float64(low, high):
            return np.dtype(f"{byte_order}f8")
    if not _resembles_random_bits(words):
        return None
    if (
        not _resembles_random_bits(words.byteswap())
        and np.abs(words.byteswap()).max() > 1 / _MAX_FLOAT
    ):
        return word_dtype.newbyteorder()
    even_byte_mean, odd_byte_mean = np.abs(_view_as_dtype(words, "i1", 2).astype(float)).mean(
        axis=0
    )
    # The two bytes of a 16-bit word differ in mean magnitude, whereas 8-bit I and Q do not.
    if abs(even_byte_mean - odd_byte_mean) > (even_byte_mean + odd_byte_mean) / 10:
        return np.dtype("<i2")
    return np.dtype("i1" if even_byte_mean < 64 else "u1")


def _resembles_float64(low: np.ndarray, high: np.ndarray) -> bool:
    """Returns True if the 32-bit words `low` and `high` appear to be halves of float64 values.

    A float64 has three more exponent bits than a float32, so its high half, read as a float32, has
    the eighth root of the true dynamic range.
    """
    octaves = np.log2(np.abs(high.view(np.float32)))
    # The low halves are almost zero if the values were converted from float32 or integers, or if
    # the signal has only a Q component.
    if not np.any(low << 3) and len(high) > _MIN_VALUE_COUNT / 4:
        return bool(np.ptp(np.quantile(octaves, [0.02, 0.98])) < 2 and abs(np.median(octaves)) < 4)
    # For random bits, the fraction of exponents above this limit is 0.24.
    are_mantissa_bits = np.mean(_extract_exponents(low) > 127 + np.log2(_MAX_FLOAT)) > 0.1
    return bool(are_mantissa_bits and np.abs(octaves).max() < 4 * _MAX_OCTAVES)


def _resembles_random_bits(words: np.ndarray) -> bool:
    """Returns True if `words` has huge values or many distinct NaN bit patterns.

    Small negative integers that are read as floats produce such NaN patterns.
    """
    is_finite = np.isfinite(words)
    non_finite_patterns = np.unique(words[~is_finite].view(f"u{words.itemsize}"))
    return bool(
        np.abs(words[is_finite]).max(initial=0) > _MAX_FLOAT or len(non_finite_patterns) > 4
    )


def _extract_exponents(float32_bits: np.ndarray) -> np.ndarray:
    return (float32_bits >> 23 & 0xFF).astype(int)


def _view_as_dtype(words: np.ndarray, dtype: str, column_count: int) -> np.ndarray:
    """Returns the bytes of `words` as a `[rows, column_count]` array of `dtype`."""
    row_count = words.nbytes // (np.dtype(dtype).itemsize * column_count)
    return np.frombuffer(words, dtype, row_count * column_count).reshape(row_count, column_count)
