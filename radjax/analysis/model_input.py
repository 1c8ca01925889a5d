"""From an extracted signal to the input of a classifier."""

from radjax.classification.classifier import InputSegments
from radjax.classification.limits import Limits
from radjax.detection.extracted_signal import ExtractedSignal
from radjax.dsp.excerpt import SignalBand
from radjax.dsp.padding import mirror_to_length

# Fraction of a model's `min_length` that a signal needs, since edges may fall just inside a pulse.
_MIN_LENGTH_FRACTION = 0.75
_LINE_WIDTH = 0.02  # Normalised bandwidth under which a steady signal counts as a spectral line.


def prepare_model_input(
    signal: ExtractedSignal, limits: Limits, name: str, sample_rate: float | None
) -> InputSegments:
    """Returns the segments that a model with `limits` scores, or none if `signal` is too short.

    Args:
      name: identifies the signal in an error message.
      sample_rate: of its recording, in Hz.
    """
    # A model that resamples its input takes any rate, and the others need the recorded rate.
    channel, hint = signal.channel, None
    samples = channel.samples if limits.resamples else channel.restore_rate()
    if signal.power is not None or channel.is_filtered:
        is_line = signal.is_steady and signal.box.bandwidth < _LINE_WIDTH
        hint = SignalBand(channel.centre, channel.bandwidth, signal.band_snr_db, is_line)
        is_one_frame = limits.samples_per_symbol and len(samples) <= limits.max_length
        if is_one_frame or len(samples) < _MIN_LENGTH_FRACTION * limits.min_length:
            return ()
        samples = mirror_to_length(samples, limits.min_length)
    segments = limits.prepare_segments(samples, name, hint)
    segments.decimation = channel.decimation if limits.resamples else 1.0
    segments.sample_rate = sample_rate
    return segments
