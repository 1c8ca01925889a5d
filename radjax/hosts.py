"""Multi-host training: initialisation, sharding of indices, and synchronisation.

Only the primary host, whose process index is 0, accesses the run directory, so the hosts need no
shared file system. Every host must call this module's collective functions in the same order. With
a single host, they do not communicate.
"""

import json
import logging
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from flax import serialization
from jax.experimental import multihost_utils

from radjax import devices
from radjax.errors import InputError, require

HOSTS_VARIABLE = "RADJAX_HOSTS"
CLUSTER_TYPES = ("slurm", "ompi", "gcetpu", "gketpu")  # These are JAX's cluster detection methods.
# Broadcasts are padded to a multiple of this size, so that few shapes are compiled.
_BROADCAST_BLOCK_BYTES = 4096
# How long an exiting host waits for the other hosts before it terminates them.
_SHUTDOWN_TIMEOUT_SECONDS = 60


def join() -> None:
    """Initialises distributed JAX for the hosts that `RADJAX_HOSTS` specifies.

    If the variable is unset, no socket is opened and no cluster detection runs.
    """
    if (host_spec := os.environ.get(HOSTS_VARIABLE)) and not jax.distributed.is_initialized():
        initialize_arguments = _parse_host_spec(host_spec)
        # The preemption service would consume SIGTERM, on which the training loop saves.
        jax.config.update("jax_enable_preemption_service", False)
        try:
            jax.distributed.initialize(
                **initialize_arguments, shutdown_timeout_seconds=_SHUTDOWN_TIMEOUT_SECONDS
            )
        except KeyError as error:  # The process was not started by that scheduler.
            raise InputError(
                f"{HOSTS_VARIABLE}={host_spec} needs the scheduler's variable {error}, which is "
                "not set; start radjax with srun or mpirun, or give INDEX/COUNT@ADDRESS:PORT"
            ) from error
        except (ImportError, RuntimeError, ValueError) as error:  # Open MPI 5 needs mpi4py.
            raise InputError(
                f"the hosts of {HOSTS_VARIABLE}={host_spec} cannot be joined "
                f"({' '.join(str(error).split())}); check the launch, or unset it to train on "
                "this host alone"
            ) from error
    if not is_primary_host():
        logging.getLogger("radjax").setLevel(logging.WARNING)
    require(
        len({len(jax.local_devices(host)) for host in range(get_host_count())}) == 1,
        f"the hosts have different device counts, {jax.local_device_count()} on this one; "
        "give each host the same number of devices",
    )


def get_host_count() -> int:
    """Returns the number of hosts in the run."""
    return jax.process_count()


def is_primary_host() -> bool:
    """Returns True on the primary host, whose process index is 0."""
    return jax.process_index() == 0


def get_host_shard(indices: np.ndarray) -> np.ndarray:
    """Returns this host's shard `[ceil(n / hosts)]` of `indices` `[n]`, padded with repeats."""
    return np.resize(indices, (get_host_count(), -(-len(indices) // get_host_count())))[
        jax.process_index()
    ]


def gather_across_hosts(results: Any, total_count: int) -> Any:
    """Returns the hosts' `results` concatenated to `[total_count, ...]`, without the padding.

    Each host passes the results for its `get_host_shard` of `total_count` indices.
    """
    if get_host_count() == 1:
        return results
    return jax.tree.map(
        lambda x: x[:total_count], multihost_utils.process_allgather(results, tiled=True)
    )


@contextmanager
def propagate_failure() -> Iterator[None]:
    """Raises on every host if the block raises on any host, which prevents a deadlock."""
    failed = True
    try:
        yield
        failed = False
    finally:
        failures = gather_across_hosts(np.array([failed]), get_host_count())
    require(not failures.any(), f"host {failures.argmax()} has failed; see its error message")


def fetch_or_exit[T](fetch: Callable[[np.ndarray], T], indices: np.ndarray) -> T:
    """Returns `fetch(indices)`. In a multi-host run, an exception exits the process.

    The other hosts cannot be notified at this point. If the exception propagated, a sweep would
    start its next job on this host alone.
    """
    try:
        return fetch(indices)
    except Exception as error:
        if get_host_count() == 1:
            raise
        raise SystemExit(f"radjax: host {jax.process_index()} cannot continue: {error}") from error


def require_equal_across_hosts(content: Any, message: str) -> None:
    """Raises `InputError(message)` on every host if JSON-serialisable `content` differs."""
    checksum = zlib.crc32(json.dumps(content, sort_keys=True).encode())
    require(
        len(set(gather_across_hosts(np.array([checksum], np.uint32), get_host_count()))) == 1,
        message,
    )


def run_on_primary[T](function: Callable[[], T], template: Any = None) -> T:
    """Calls `function` on the primary host only, and returns its result on every host.

    If it raises, every host raises. The result is broadcast as JSON or, if `template` is given, as
    a pytree of arrays with the structure of `template`.
    """
    if get_host_count() == 1:
        return function()
    if not is_primary_host():
        failure, payload = _broadcast_bytes(b"").split(b"\0", 1)
        require(not failure, f"on the first host, {failure.decode()}")
        return (
            json.loads(payload) if template is None else serialization.from_bytes(template, payload)
        )
    try:
        result = function()
        payload = (
            json.dumps(result).encode() if template is None else serialization.to_bytes(result)
        )
    except Exception as error:
        _broadcast_bytes((str(error) or repr(error)).encode(errors="replace") + b"\0")
        raise
    _broadcast_bytes(b"\0" + payload)
    return result


def make_max_reducer(
    initial_values: Sequence[float],
) -> Callable[[Sequence[float]], Sequence[float]]:
    """Returns a function that maps this host's values to their maxima across hosts.

    With several hosts, each call returns the maxima of the previous call, and the first returns
    `initial_values`. Waiting for the current maxima would leave the devices idle between
    dispatches.
    """
    if get_host_count() == 1:
        return lambda values: values
    pending = np.array(initial_values)

    def reduce_max(values: Sequence[float]) -> Sequence[float]:
        nonlocal pending
        previous_maxima, pending = (
            pending,
            devices.compute_max_across_hosts(np.array(values, np.float32)),
        )
        return previous_maxima.tolist()

    return reduce_max


def _parse_host_spec(host_spec: str) -> dict[str, Any]:
    """Returns arguments for `jax.distributed.initialize` that disable cluster autodetection."""
    if host_spec in CLUSTER_TYPES:
        return {"cluster_detection_method": host_spec}
    match = re.fullmatch(r"(\d+)/(\d+)@(\S+:(\d+))", host_spec)
    if not (match and int(match[1]) < int(match[2]) and 0 < int(match[4]) < 2**16):
        raise InputError(
            f"{HOSTS_VARIABLE} cannot be {host_spec!r}; give one of {', '.join(CLUSTER_TYPES)}, or "
            "INDEX/COUNT@ADDRESS:PORT with an index from 0 and the first host's address"
        )
    return {
        "cluster_detection_method": "deactivate",
        "process_id": int(match[1]),
        "num_processes": int(match[2]),
        "coordinator_address": match[3],
        # JAX would listen on every interface.
        "coordinator_bind_address": os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", match[3]),
    }


def _broadcast_bytes(message: bytes) -> bytes:
    """Returns the primary host's `message` on every host."""
    size = int(multihost_utils.broadcast_one_to_all(np.uint32(len(message))))
    words = np.frombuffer(message.ljust(size + -size % _BROADCAST_BLOCK_BYTES, b"\0"), np.uint32)
    return multihost_utils.broadcast_one_to_all(words).tobytes()[:size]
