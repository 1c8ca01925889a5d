"""Data parallelism across devices. No other module calls `jax.pmap`."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

AXIS = "devices"


def get_local_device_count() -> int:
    """Returns the number of devices on this host."""
    return jax.local_device_count()


def get_global_device_count() -> int:
    """Returns the total number of devices on all hosts."""
    return get_local_device_count() * jax.process_count()


def is_on_accelerator() -> bool:
    """Returns True if the default JAX backend is a GPU or a TPU."""
    return jax.default_backend() != "cpu"


def replicate_tree(tree: Any) -> Any:
    """Returns `tree` replicated on every local device.

    The sharding equals that of the results of `compile_stateful_step`, which avoids a second
    compilation.
    """
    mesh = jax.sharding.Mesh(jax.local_devices(), (AXIS,))
    return jax.device_put(tree, jax.NamedSharding(mesh, jax.P()))


def shard_examples(examples: Any) -> Any:
    """Returns each array `[n, ...]` reshaped to `[local devices, n / local devices, ...]`."""
    return jax.tree.map(lambda x: x.reshape(get_local_device_count(), -1, *x.shape[1:]), examples)


def map_examples(function: Callable[..., Any], *arrays: Any) -> Any:
    """Applies `function` to each example of `arrays`, which have shape `[batch, ...]`.

    An accelerator takes all examples at once. A CPU takes one at a time, which keeps a large
    example in its cache.
    """
    if is_on_accelerator() or len(arrays[0]) == 1:
        return jax.vmap(function)(*arrays)
    return jax.lax.map(lambda example: function(*example), arrays)


def compile_data_parallel(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Returns `function(shared, examples)` compiled to shard `examples` across local devices.

    `shared` is replicated. The arrays of `examples` and of the results have shape `[batch, ...]`.
    The compiled function is asynchronous, and `gather_device_results` waits for its results. A
    batch whose size is not a multiple of the device count runs on one device.
    """

    # After an argument without leaves, such as (), pmap assigns `in_axes` to the wrong arguments.
    # `shared` is therefore wrapped in a tuple with a dummy leaf.
    def run_on_device(wrapped: tuple[Any, int], examples: Any) -> Any:
        return function(wrapped[0], examples)

    single_device_function = jax.jit(lambda *args: jax.tree.map(lambda x: x[None], function(*args)))
    multi_device_function = jax.pmap(run_on_device, in_axes=(None, 0), devices=jax.local_devices())

    def dispatch_batch(shared: Any, examples: Any) -> Any:
        if (
            get_local_device_count() == 1
            or len(jax.tree.leaves(examples)[0]) % get_local_device_count()
        ):
            return single_device_function(shared, examples)
        return multi_device_function((shared, 0), shard_examples(examples))

    return dispatch_batch


def gather_device_results(results: Any) -> Any:
    """Returns the results of a `compile_data_parallel` function as NumPy arrays `[batch, ...]`."""
    return jax.tree.map(lambda x: np.asarray(x).reshape(-1, *x.shape[2:]), results)


def get_inference_batch_size() -> int:
    """Returns an inference batch size that saturates an accelerator, or fits a CPU's cache."""
    return get_local_device_count() * (256 if is_on_accelerator() else 16)


def iterate_batch_results(
    dispatch_batch: Callable[[np.ndarray], Any], indices: np.ndarray, size: int | None = None
) -> Iterator[Any]:
    """Yields the gathered results `[batch, ...]` of each batch of `indices`, in order.

    The last batch is padded with repeats to avoid recompilation, and its results are trimmed. Each
    batch is dispatched before the previous one is awaited, so host and device work overlap.

    Args:
      dispatch_batch: maps indices `[size]` to the results of a `compile_data_parallel` function.
      indices: `[n]`, the indices of the examples.
      size: the number of examples in a batch. The default is `get_inference_batch_size()`.
    """
    size = size or get_inference_batch_size()
    pending = None
    for offset in range(0, len(indices), size):
        batch_indices = indices[offset : offset + size]
        dispatched = dispatch_batch(np.resize(batch_indices, size)), len(batch_indices)
        if pending:
            yield _gather_unpadded(*pending)
        pending = dispatched
    if pending:
        yield _gather_unpadded(*pending)


def _gather_unpadded(results: Any, count: int) -> Any:
    return jax.tree.map(lambda x: x[:count], gather_device_results(results))


def compile_stateful_step(
    function: Callable[[Any, Any, Any], Any],
) -> Callable[[Any, Any, Any], Any]:
    """Returns `function(state, shared, sharded_examples)` compiled for the devices of all hosts.

    `function` may use collectives on `AXIS`, and must return the same results on every device. The
    buffers of `state` are donated.
    """
    return jax.pmap(function, AXIS, in_axes=(None, None, 0), out_axes=None, donate_argnums=0)


def compute_max_across_hosts(values: np.ndarray) -> Any:
    """Returns the elementwise maximum of `values` `[n]` across hosts, without blocking."""
    return _pmax_across_devices(np.tile(values, (get_local_device_count(), 1)))


_pmax_across_devices = jax.pmap(lambda values: jax.lax.pmax(values, AXIS), AXIS, out_axes=None)
