"""Universal Radio Hacker's automatic analysis: ASK, FSK or PSK, and the bit length."""

from collections.abc import Iterator

import numpy as np
from urh.ainterpretation.AutoInterpretation import estimate

from benchmarks.worker import Conditions, measure_rates, read_recordings


def measure_analysis(conditions: Conditions, directory: str) -> Iterator[float]:
    recordings = [samples.astype(np.complex64) for samples in read_recordings(directory)]
    return measure_rates(lambda: [*map(estimate, recordings)], len(recordings), conditions.seconds)
