"""Stand-ins for the two networks, so that a test of the host code is quick and exact."""

import numpy as np

from radjax.classification.classifier import Prediction
from radjax.classification.families import get_families
from radjax.classification.limits import Limits
from radjax.detection.detector import Detection
from radjax.dsp.box import Box


class EnvelopeClassifier:
    """Gives the first of its `classes` to a constant envelope, and the second to any other."""

    def __init__(self, classes=("FM", "AM-DSB")):
        self.classes, self.limits, self.data = classes, Limits(32, 2**24, "any"), {}

    def has_shortened(self, length, label):
        return False

    def warm_up(self):
        pass

    def predict(self, inputs):
        labels = [self.classes[int(abs(x).std() > 0.15 * abs(x).mean())] for [x] in inputs]
        return [Prediction(label, 0.9, (), get_families([label])[0], 0.9) for label in labels]


def build_channel_detector(bands, noise_amplitude=1.0):
    """Returns a detector of the intervals in which each (centre, bandwidth) exceeds the noise."""

    def detect_in_channels(samples):
        spectrum, frequencies = np.fft.fft(samples / noise_amplitude), np.fft.fftfreq(len(samples))
        for centre, bandwidth in bands:
            bins = np.fft.fftshift(spectrum)[
                abs(np.fft.fftshift(frequencies) - centre) < bandwidth / 2
            ]
            power = abs(np.fft.ifft(bins)) ** 2 * len(bins) / len(samples)
            is_on = np.convolve(power, np.ones(16) / 16, "same") > 5
            edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False)).reshape(-1, 2)
            for start, stop in edges[np.diff(edges).ravel() > 16] * len(samples) // len(bins):
                yield Detection(Box(start, stop - start, centre, bandwidth))

    return lambda samples: list(detect_in_channels(samples))


def build_steady_detector(bands):
    """Returns a detector that reports each (centre, bandwidth) for the whole of every window."""
    return lambda samples: [Detection(Box(0, len(samples), *band)) for band in bands]
