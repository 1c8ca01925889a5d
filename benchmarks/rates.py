"""Throughput comparisons. To add one, write a function that returns it and add that to `ROWS`."""

from typing import NamedTuple

from benchmarks.comparison import Comparison, Implementation
from benchmarks.worker import Conditions


class Setup(NamedTuple):
    """The machine's properties and the command-line settings, which all comparisons use."""

    has_accelerator: bool
    batch_size: int  # The batch size that radjax uses for inference on this machine.
    dtype: str
    seconds: float
    peer_python: str  # The interpreter in which the peer libraries are installed.
    recordings_directory: str | None  # The directory contains SigMF files.

    def get_conditions(self, batch_size: int) -> Conditions:
        return Conditions(batch_size, self.dtype, self.seconds)


def compare_training(setup: Setup) -> Comparison:
    return _build_training_comparison(setup, "Training, batch 32", "cnn_transformer", 32)


def compare_inference(setup: Setup) -> Comparison:
    return _build_inference_comparison(
        setup, f"Inference, batch {setup.batch_size}", setup.batch_size
    )


def compare_single_inference(setup: Setup) -> Comparison:
    return _build_inference_comparison(setup, "Inference, one pulse", 1)


def compare_host_overhead(setup: Setup) -> Comparison:
    implementations = [
        Implementation(
            "radjax, without a device", "benchmarks.radjax_workloads:measure_host_overhead"
        ),
        Implementation("Two copies of the input", "benchmarks.radjax_workloads:measure_two_copies"),
    ]
    return Comparison(
        "The host's share of inference, batch 256", setup.get_conditions(256), implementations
    )


def compare_dual_component(setup: Setup) -> Comparison:
    implementations = [
        Implementation(
            f"radjax, {config}", "benchmarks.radjax_workloads:measure_inference", {"config": config}
        )
        for config in ("dual_component", "cnn_transformer")
    ]
    return Comparison(
        "Inference, our own model", setup.get_conditions(setup.batch_size), implementations
    )


def compare_ascldnn_training(setup: Setup) -> Comparison:
    return _build_training_comparison(setup, "Training ASCLDNN, batch 128", "ascldnn", 128)


def compare_plain_flax_training(setup: Setup) -> Comparison:
    options = {"log_every": 100 if setup.has_accelerator else 4}
    implementations = [
        Implementation("radjax train", "benchmarks.plain_flax:measure_radjax_loop", options),
        Implementation("A hand-written jitted step", "benchmarks.plain_flax:measure_manual_loop"),
    ]
    return Comparison(
        "Training a plain Flax CNN, batch 128", setup.get_conditions(128), implementations
    )


def compare_ascldnn_inference(setup: Setup) -> Comparison:
    batch_size = max(setup.batch_size, 128)
    radjax_implementation = Implementation(
        "radjax", "benchmarks.radjax_workloads:measure_inference", {"config": "ascldnn"}
    )
    implementations = [radjax_implementation, *_list_peers(setup, "inference", "ascldnn")]
    return Comparison(
        f"Inference with ASCLDNN, batch {batch_size}",
        setup.get_conditions(batch_size),
        implementations,
    )


def compare_simulation(setup: Setup) -> Comparison:
    radjax_implementation = Implementation(
        "radjax", "benchmarks.radjax_workloads:measure_simulation"
    )
    loop = Implementation("NumPy loop", "benchmarks.peers.numpy_loop:measure_simulation")
    return Comparison(
        "Simulation and spectrum",
        setup.get_conditions(setup.batch_size),
        [radjax_implementation, loop],
    )


def compare_analysis(setup: Setup) -> Comparison:
    options = {"directory": setup.recordings_directory}
    peer = "benchmarks.peers.universal_radio_hacker:measure_analysis"
    implementations = [
        Implementation(
            "radjax, with `parameters`", "benchmarks.radjax_workloads:measure_analysis", options
        ),
        Implementation("Universal Radio Hacker", peer, options, python=setup.peer_python),
    ]
    return Comparison(
        "Recordings, from samples to parameters", setup.get_conditions(1), implementations
    )


ROWS = {
    "train": compare_training,
    "infer": compare_inference,
    "single": compare_single_inference,
    "host_share": compare_host_overhead,
    "dual_component": compare_dual_component,
    "train_ascldnn": compare_ascldnn_training,
    "train_plain_flax": compare_plain_flax_training,
    "infer_ascldnn": compare_ascldnn_inference,
    "simulate": compare_simulation,
    "analyse": compare_analysis,
}


def _build_training_comparison(
    setup: Setup, title: str, config: str, batch_size: int
) -> Comparison:
    options = {
        "config": config,
        "log_every": 100 if setup.has_accelerator else max(1, 160 // batch_size),
    }
    radjax_implementation = Implementation(
        "radjax train, simulating too", "benchmarks.radjax_workloads:measure_training", options
    )
    return Comparison(
        title,
        setup.get_conditions(batch_size),
        [radjax_implementation, *_list_peers(setup, "training", config)],
    )


def _build_inference_comparison(setup: Setup, title: str, batch_size: int) -> Comparison:
    options = {"config": "cnn_transformer"}
    radjax_variants = [
        Implementation("radjax", "benchmarks.radjax_workloads:measure_inference", options)
    ]
    if not setup.has_accelerator:
        name = "radjax, without `runtime.configure`"
        unconfigured_options = {**options, "configured": False}
        radjax_variants.append(
            Implementation(
                name, "benchmarks.radjax_workloads:measure_inference", unconfigured_options
            )
        )
    return Comparison(
        title,
        setup.get_conditions(batch_size),
        [*radjax_variants, *_list_peers(setup, "inference", "cnn_transformer")],
    )


def _list_peers(setup: Setup, workload: str, config: str) -> list[Implementation]:
    def describe_pytorch(name: str, mode: str) -> Implementation:
        function = f"benchmarks.peers.pytorch:measure_{workload}"
        options = {"config": config, "mode": mode}
        return Implementation(f"PyTorch, {name}", function, options, python=setup.peer_python)

    def describe_keras(name: str, onednn: str) -> Implementation:
        function = f"benchmarks.peers.keras_tensorflow:measure_{workload}"
        environment = {"KERAS_BACKEND": "tensorflow", "TF_ENABLE_ONEDNN_OPTS": onednn}
        return Implementation(f"Keras, {name}", function, {}, environment, setup.peer_python)

    pytorch_peers = [describe_pytorch("eager", "eager"), describe_pytorch("compiled", "default")]
    if setup.has_accelerator:
        return [*pytorch_peers, describe_pytorch("compiled with CUDA graphs", "reduce-overhead")]
    if config == "ascldnn":
        return pytorch_peers
    return [*pytorch_peers, describe_keras("oneDNN on", "1"), describe_keras("oneDNN off", "0")]
