"""The three time-frequency images of real pulses, in SciPy, NumPy and tftb.

Each `compute_with_*` function maps `[pulses, LENGTH]` to `[pulses, 224, 224]`, at the precision of
its input.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.fft
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.worker import Conditions, measure_rates

IMAGE_SIZE, HOP, LAG_COUNT, WINDOW_RADIUS = 224, 78, 112, 127
# The pulse length in samples: about the paper's mean, with the integer hop that SciPy requires.
LENGTH = IMAGE_SIZE * HOP
CENTRES = HOP // 2 + HOP * np.arange(IMAGE_SIZE)
PADDING = 256  # The number of zeros on each side of a pulse. No window extends beyond them.
FRAME_WINDOW = scipy.signal.windows.cosine(2 * IMAGE_SIZE).astype(np.float32)
TIME_WINDOW = np.hanning(2 * WINDOW_RADIUS + 3)[1:-1]
LAG_WINDOW = np.hanning(2 * LAG_COUNT + 1)[LAG_COUNT:-1]
TOLERANCE = 1e-4  # The maximum absolute error in power, for an image with a peak of 1.

ImageFunction = Callable[[np.ndarray], np.ndarray]


def verify_and_measure_rates(
    compute_images: ImageFunction, name: str, batch_size: int, seconds: float
) -> Iterator[float]:
    """Returns the rates of `compute_images` on chirps in noise.

    Raises:
      ValueError: if the first image differs from a float64 reference by `TOLERANCE` or more.
    """
    n = np.arange(LENGTH)
    chirp = np.cos(2 * np.pi * (0.1 + 0.1 * n / LENGTH) * n)
    pulses = np.random.default_rng(0).normal(chirp, 1, (batch_size, LENGTH)).astype(np.float32)
    reference = (
        compute_with_scipy_fft if name == "stft" else partial(compute_with_numpy_loops, name=name)
    )
    error = abs(compute_images(pulses)[0] ** 2 - reference(pulses[:1].astype(float))[0] ** 2).max()
    if not error < TOLERANCE:
        raise ValueError(f"the {name} image has error {error:.2g}, expected below {TOLERANCE}")
    return measure_rates(lambda: compute_images(pulses), batch_size, seconds)


def measure_peer(conditions: Conditions, method: str, name: str) -> Iterator[float]:
    # Each method has a batch size. SciPy is fastest with small batches, which stay in cache.
    methods: dict[str, tuple[ImageFunction, int]] = {
        "scipy_signal": (compute_with_scipy_signal, 4),
        "scipy_fft": (compute_with_scipy_fft, 4),
        "tftb": (compute_with_tftb, 1),
        "numpy_loops": (partial(compute_with_numpy_loops, name=name), 1),
        "numpy_vectorised": (partial(compute_with_numpy_vectorized, name=name), 4),
    }
    compute_images, batch_size = methods[method]
    return verify_and_measure_rates(compute_images, name, batch_size, conditions.seconds)


def compute_with_scipy_signal(pulses: np.ndarray) -> np.ndarray:
    _, _, spectra = scipy.signal.stft(
        _pad_for_framing(pulses),
        window=FRAME_WINDOW,
        nperseg=2 * IMAGE_SIZE,
        noverlap=2 * IMAGE_SIZE - HOP,
        boundary=None,
        padded=False,
    )
    return _normalize_peaks(abs(spectra[:, 1:, :IMAGE_SIZE]))


def compute_with_scipy_fft(pulses: np.ndarray) -> np.ndarray:
    frames = sliding_window_view(_pad_for_framing(pulses), 2 * IMAGE_SIZE, -1)[:, :LENGTH:HOP]
    spectra = scipy.fft.rfft(frames * FRAME_WINDOW, workers=-1)
    return _normalize_peaks(abs(spectra[..., 1:])).swapaxes(1, 2)


def compute_with_tftb(pulses: np.ndarray) -> np.ndarray:
    """Returns SPWVD images from tftb, corrected for an indexing error in its version 0.2.0.

    That version stores every lag one index too high, which negates a ridge at a normalised
    frequency of 0.25. It is therefore called with a rectangular lag window, and the lags are
    recovered from its image by an inverse FFT.
    """
    from tftb.processing import smoothed_pseudo_wigner_ville

    def compute_autocorrelation(z: np.ndarray) -> np.ndarray:
        times = CENTRES + PADDING + 1  # tftb indexes time from 1.
        rectangular_window = np.ones(2 * LAG_COUNT + 1)
        image = smoothed_pseudo_wigner_ville(
            z, times, 2 * LAG_COUNT + 2, TIME_WINDOW, rectangular_window
        )
        return scipy.fft.ihfft(image, axis=0)[1 : LAG_COUNT + 1].T * LAG_WINDOW

    return _transform_autocorrelations(
        [compute_autocorrelation(z) for z in _compute_analytic_signal(pulses)]
    )


def compute_with_numpy_loops(pulses: np.ndarray, name: str) -> np.ndarray:
    """Returns images directly from the definition, with one sum for each column and lag."""
    weights = _compute_kernel_weights(name).astype(pulses.dtype)

    def compute_autocorrelation(z: np.ndarray) -> list:
        windows = sliding_window_view(z, 2 * WINDOW_RADIUS + 1)
        return [
            [np.vdot(windows[t - m], weights[m] * windows[t + m]) for m in range(LAG_COUNT)]
            for t in CENTRES + PADDING - WINDOW_RADIUS
        ]

    return _transform_autocorrelations(
        [compute_autocorrelation(z) for z in _compute_analytic_signal(pulses)]
    )


def compute_with_numpy_vectorized(pulses: np.ndarray, name: str) -> np.ndarray:
    """Returns images with all the lags of a column computed at once, on strided views."""
    weights = _compute_kernel_weights(name).astype(np.result_type(pulses, 1j))

    def compute_autocorrelation(z: np.ndarray) -> list:
        windows = sliding_window_view(z, 2 * WINDOW_RADIUS + 1)
        return [
            np.vecdot(windows[t : t - LAG_COUNT : -1], weights * windows[t : t + LAG_COUNT])
            for t in CENTRES + PADDING - WINDOW_RADIUS
        ]

    return _transform_autocorrelations(
        [compute_autocorrelation(z) for z in _compute_analytic_signal(pulses)]
    )


def _pad_for_framing(pulses: np.ndarray) -> np.ndarray:
    return np.pad(pulses, ((0, 0), (IMAGE_SIZE - int(CENTRES[0]), IMAGE_SIZE)))


def _compute_analytic_signal(pulses: np.ndarray) -> np.ndarray:
    return np.pad(scipy.signal.hilbert(pulses, 32768)[:, :LENGTH], ((0, 0), (PADDING, PADDING)))


def _compute_kernel_weights(name: str) -> np.ndarray:
    kernel = np.tile(TIME_WINDOW, (LAG_COUNT, 1))
    if name == "choi_williams":
        u, m = np.ogrid[-WINDOW_RADIUS : WINDOW_RADIUS + 1], np.arange(1, LAG_COUNT)[:, None]
        kernel *= np.vstack([u == 0, np.exp(-((u / (4 * m)) ** 2))])
    return LAG_WINDOW[:, None] * kernel / kernel.sum(1, keepdims=True)


def _transform_autocorrelations(autocorrelations: list) -> np.ndarray:
    power = np.roll(scipy.fft.hfft(np.array(autocorrelations), IMAGE_SIZE), -1, -1)
    return _normalize_peaks(np.sqrt(power.clip(0))).swapaxes(1, 2)


def _normalize_peaks(images: np.ndarray) -> np.ndarray:
    images /= images.max((1, 2), keepdims=True)
    return images
