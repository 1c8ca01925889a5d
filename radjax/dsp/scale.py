"""Scales samples of any gain so that their squares fit in float32."""

import numpy as np


def scale_to_unit_peak(samples: np.ndarray) -> np.ndarray:
    """Returns floating-point `samples` `[..., samples]` with each non-zero row scaled to peak 1."""
    peak = np.abs(samples).max(-1, keepdims=True)
    # Divide I and Q as real numbers: complex division is slower, and overflows for tiny peaks.
    components = np.ascontiguousarray(samples).view(peak.dtype)
    return (components / np.where(peak, peak, 1)).view(samples.dtype)


def measure_component_peak(samples: np.ndarray) -> float:
    """Returns the largest magnitude of an I, Q or real value in 1-D `samples`."""
    components = np.ascontiguousarray(samples).view(samples.real.dtype)
    return float(max(components.max(initial=0), -float(components.min(initial=0))))


def to_single_precision(samples: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns 1-D samples as float32 or complex64, and the scale by which they were divided.

    The scale is 1 unless their squares would not fit.
    """
    components = np.ascontiguousarray(samples).view(samples.real.dtype)
    peak = measure_component_peak(samples)
    scale = 1.0 if not peak or 1e-6 < peak < 1e6 else peak
    scaled = components if scale == 1 else components.astype(float) / scale
    dtype = "F" if np.iscomplexobj(samples) else "f"
    return scaled.astype(np.float32, copy=False).view(dtype), scale
