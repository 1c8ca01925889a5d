"""The compiled training step. It renders examples on the device, without host callbacks."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import traverse_util

from radjax import devices
from radjax.classification.batch import Batch
from radjax.classification.network import SOWN_COLLECTIONS, Network, Outputs, Variables
from radjax.data.examples import Examples
from radjax.errors import require
from radjax.models.normalization import sync_batch_statistics, use_running_statistics
from radjax.training.frozen_layers import FrozenLayers
from radjax.training.losses import Context, Loss
from radjax.training.optimizer import Optimizer

Metrics = dict[str, jax.Array]
# The value folded into a step's key to derive the loss's key. It is distinct from the small
# integers that splitting the key folds in.
_LOSS_KEY_STREAM = 2**31


class State(NamedTuple):
    """The model variables and optimiser state, which a step updates and a checkpoint stores."""

    variables: Variables
    optimizer: optax.OptState


class StepInputs(NamedTuple):
    """The step numbers and learning rates of one dispatch, as arrays `[steps]`."""

    step: Any
    learning_rate: Any


def compile_steps(
    network: Network,
    loss: Loss,
    optimizer: Optimizer,
    render: Callable[[Any], Batch],
    seed: int,
    frozen_layers: FrozenLayers,
) -> Callable[[State, StepInputs, Any], tuple[State, Metrics]]:
    """Returns the compiled `(state, inputs, (fetched, snr_db)) -> (state, mean metrics)`.

    One call runs all the steps in `inputs`. `fetched`, the input of `render`, and `snr_db` have
    shape `[devices, steps * n, ...]`, where n is the batch size per device. `state` is donated.
    """

    def compute_loss(params: Any, *arguments: Any) -> tuple[Any, tuple[Variables, dict[str, Any]]]:
        params = frozen_layers.stop_gradients(params)
        with use_running_statistics(frozen_layers.contains_path):
            return _compute_objective(network, loss, params, *arguments)

    def run_step(state: State, step_data: tuple) -> tuple[State, Metrics]:
        inputs, features, batch = step_data
        key = jax.random.fold_in(jax.random.key(seed), inputs.step)
        key = jax.random.fold_in(key, jax.lax.axis_index(devices.AXIS))
        collections = dict(state.variables)
        params = collections.pop("params")

        def value_fn(params: Any) -> jax.Array:
            """Returns the loss for a line search.

            Averaging the replicated `params` makes the gradient an average across devices too.
            """
            return _average_across_devices(
                compute_loss(_average_across_devices(params), collections, features, batch, key)[0]
            )

        compute_gradient = jax.grad(compute_loss, has_aux=True)
        grads, (updated_collections, metrics) = compute_gradient(
            params, collections, features, batch, key
        )
        extra_arguments = {"value": _average_across_devices(metrics["loss"]), "value_fn": value_fn}
        learning_rate, grads = inputs.learning_rate, _average_across_devices(grads)
        params, optimizer_state = optimizer.step(
            params, state.optimizer, learning_rate, grads, **extra_arguments
        )
        updated = {"params": params, **updated_collections}
        variables = frozen_layers.restore_variables(state.variables, updated)
        return State(variables, optimizer_state), metrics

    def run_steps(state: State, inputs: StepInputs, fetched: Any) -> tuple[State, Metrics]:
        # Render the examples of all steps at once: one batch would not saturate an accelerator.
        batch = Examples.from_batch(render(fetched[0]), fetched[1], network.task.classes)
        examples = (network.compute_features(batch.signal, batch.length), batch)
        step_count = len(inputs.step)
        # On a CPU, `nn.Conv` is many times slower inside a loop, even one of a single iteration.
        if step_count == 1:
            state, metrics = run_step(state, (jax.tree.map(jnp.squeeze, inputs), *examples))
        else:
            by_step = jax.tree.map(lambda x: x.reshape(step_count, -1, *x.shape[1:]), examples)
            state, metrics = jax.lax.scan(run_step, state, (inputs, *by_step))
        return state, _average_across_devices(jax.tree.map(jnp.mean, metrics))

    return devices.compile_stateful_step(run_steps)


def compile_validation_loss(
    network: Network, loss: Loss, render: Callable[[Any], Batch], seed: int
) -> Callable[[Variables, Any], jax.Array]:
    """Returns the compiled `(variables, (fetched, snr_db)) -> mean loss`, in inference mode.

    `fetched` and `snr_db` hold one batch, with shape `[devices, n, ...]`.
    """

    def compute_loss(_: Any, variables: Variables, fetched: Any) -> jax.Array:
        batch = Examples.from_batch(render(fetched[0]), fetched[1], network.task.classes)
        key = jax.random.fold_in(jax.random.key(seed), jax.lax.axis_index(devices.AXIS))
        collections = dict(variables)
        params, features = (
            collections.pop("params"),
            network.compute_features(batch.signal, batch.length),
        )
        total, _ = _compute_objective(
            network, loss, params, collections, features, batch, key, False
        )
        return _average_across_devices(total)

    compiled = devices.compile_stateful_step(compute_loss)
    return lambda variables, fetched: compiled(jnp.zeros(()), variables, fetched)


def _compute_objective(
    network: Network,
    loss: Loss,
    params: Any,
    collections: Variables,
    features: Any,
    batch: Examples,
    key: jax.Array,
    is_training: bool = True,
) -> tuple[Any, tuple[Variables, dict[str, Any]]]:
    """Returns one device's total loss, with the updated collections and the metrics to log."""
    variables = {"params": params, **collections}

    def apply_network(
        features: Any, key: jax.Array, mutable: list[str]
    ) -> tuple[Outputs, Variables]:
        return network.apply(variables, features, key if is_training else None, mutable)

    def forward(key: jax.Array, signal: jax.Array, length: jax.Array) -> Outputs:
        return apply_network(network.compute_features(signal, length), key, list(collections))[0]

    with sync_batch_statistics(devices.AXIS):
        outputs, updated_collections = apply_network(
            features, key, [*collections, *SOWN_COLLECTIONS]
        )
        context = Context(network.task, jax.random.fold_in(key, _LOSS_KEY_STREAM), forward)
        terms = loss(outputs, batch, context)
    is_valid = isinstance(terms, jax.Array | Mapping)
    require(
        is_valid,
        f"the loss returned a {type(terms).__name__}; return an array, or a dict of arrays",
    )
    loss_terms = _compute_entry_means({"loss": terms})
    auxiliary_losses, logged_metrics = (
        _compute_entry_means({name: updated_collections.pop(name, {})}) for name in SOWN_COLLECTIONS
    )
    total_loss = sum(loss_terms.values()) + sum(auxiliary_losses.values())
    logged_metrics |= network.task.compute_batch_metrics(outputs, batch)
    return total_loss, (
        updated_collections,
        loss_terms | auxiliary_losses | logged_metrics | {"loss": total_loss},
    )


def _average_across_devices(tree: Any) -> Any:
    return jax.lax.pmean(tree, devices.AXIS)


def _compute_entry_means(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the mean of each entry by its path, summed over repeated `sow` calls."""
    return {
        "/".join(map(str, path)): sum(jnp.mean(x, dtype=float) for x in jax.tree.leaves(entry))
        for path, entry in traverse_util.flatten_dict(tree).items()
    }
