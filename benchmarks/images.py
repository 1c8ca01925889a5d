"""Throughput comparisons of the time-frequency images. Each image is verified before timing."""

from collections.abc import Iterator

import numpy as np

from benchmarks.comparison import Comparison, Implementation
from benchmarks.rates import Setup
from benchmarks.worker import Conditions
from radjax.cli import runtime

_NUMPY_PEERS = {
    "numpy_loops": "NumPy, a loop over columns and lags",
    "numpy_vectorised": "NumPy, all lags at once",
}
# The allocator settings that `runtime.configure` applies to radjax. Without them, SciPy spends most
# of its time on page faults.
_ALLOCATOR_ENVIRONMENT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def compare_stft(setup: Setup) -> Comparison:
    peers = {"scipy_signal": "scipy.signal.stft", "scipy_fft": "scipy.fft on strided frames"}
    return _build_comparison(setup, "STFT image", "stft", peers)


def compare_spwvd(setup: Setup) -> Comparison:
    return _build_comparison(setup, "SPWVD image", "spwvd", {"tftb": "tftb", **_NUMPY_PEERS})


def compare_choi_williams(setup: Setup) -> Comparison:
    return _build_comparison(setup, "Choi-Williams image", "choi_williams", _NUMPY_PEERS)


ROWS = {"stft": compare_stft, "spwvd": compare_spwvd, "choi_williams": compare_choi_williams}


def measure_radjax(conditions: Conditions, name: str) -> Iterator[float]:
    """Returns the rates of the front end `name`, including the transfers from and to the host."""
    runtime.configure()
    from benchmarks.peers.time_frequency import verify_and_measure_rates
    from radjax import devices, registry

    frontend = registry.frontends.build(name)
    compiled = devices.compile_data_parallel(lambda _, pulses: frontend(*pulses))

    def compute_images(pulses: np.ndarray) -> np.ndarray:
        lengths = np.full(len(pulses), pulses.shape[1], np.int32)
        return devices.gather_device_results(compiled((), (pulses, lengths)))

    return verify_and_measure_rates(compute_images, name, conditions.batch_size, conditions.seconds)


def _build_comparison(setup: Setup, title: str, name: str, peers: dict[str, str]) -> Comparison:
    function = "benchmarks.peers.time_frequency:measure_peer"
    implementations = [
        Implementation("radjax", "benchmarks.images:measure_radjax", {"name": name})
    ] + [
        Implementation(
            label,
            function,
            {"method": method, "name": name},
            _ALLOCATOR_ENVIRONMENT,
            setup.peer_python,
        )
        for method, label in peers.items()
    ]
    # A call takes milliseconds, so short rounds are sufficient.
    return Comparison(
        title, Conditions(setup.batch_size, "float32", setup.seconds / 4), implementations
    )
