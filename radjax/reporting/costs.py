"""Measures a network's parameter count, operation count and front-end run time."""

import json
import logging
import math
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import safetensors

from radjax import devices
from radjax.classification import classifier, model_storage
from radjax.errors import InputError, translate_read_errors
from radjax.models.architectures.efficientnet import MBConv
from radjax.models.convolution import Convolution
from radjax.reporting.run import Run

_log = logging.getLogger(__name__)


def measure_costs(runs: Sequence[Run]) -> list[dict[str, float]]:
    """Returns a dict of costs for each run, omitting any cost that cannot be measured.

    The keys are `weights` (the parameter count), `operations` (per example) and `preprocessing`
    (the front end's time in seconds per example).
    """
    # Each front-end configuration is timed once, so that runs that use it report the same time.
    seconds_by_frontend: dict[str, float] = {}
    costs: list[dict[str, float]] = [{} for _ in runs]
    for run, cost in zip(runs, costs, strict=True):
        try:
            cost["weights"] = _count_parameters(run)
            model = classifier.load(run.directory)
            length = min(run.max_test_length or model.max_length, model.max_length)
            cost["operations"] = count_model_operations(model, length)
        except InputError as error:
            _log.warning("some costs of run %s could not be measured: %s", run.directory, error)
            continue
        inputs = model.network.settings["frontend"], length, model.limits.samples
        cache_key = json.dumps(inputs, sort_keys=True)
        cost["preprocessing"] = seconds_by_frontend[cache_key] = seconds_by_frontend.get(
            cache_key
        ) or _time_frontend(model, length)
    return costs


def count_model_operations(model: classifier.Classifier, length: int) -> int:
    """Returns the operation count after the front end, for an example of `length` samples."""
    features = jax.eval_shape(model.network.compute_features, *_generate_noise(model, 1, length))
    with nn.intercept_methods(_intercept_tuned_convolution):
        return count_operations(
            lambda x: model.network.apply(model.variables, x)[0]["logits"], features
        )


def count_operations(function: Callable, *arguments: Any) -> int:
    """Returns twice the multiply-adds in the matrix products and convolutions of `function`.

    The function is traced with `arguments`. XLA's cost analysis is not used, because it counts the
    body of a scan, such as an LSTM's, only once.
    """
    return 2 * _count_multiply_adds(jax.make_jaxpr(function)(*arguments))


def _count_multiply_adds(jaxpr: Any) -> int:
    return sum(map(_count_equation_multiply_adds, getattr(jaxpr, "eqns", ())))


def _count_equation_multiply_adds(equation: Any) -> int:
    name, params = equation.primitive.name, equation.params
    if name == "dot_general":
        (contracted_axes, _), _ = params["dimension_numbers"]
        lhs_shape = equation.invars[0].aval.shape
        return equation.outvars[0].aval.size * math.prod(
            lhs_shape[axis] for axis in contracted_axes
        )
    if name == "conv_general_dilated":
        kernel = equation.invars[1].aval
        filter_count = kernel.shape[params["dimension_numbers"].rhs_spec[0]]
        return equation.outvars[0].aval.size * kernel.size // filter_count
    if name == "cond":
        return max(map(_count_multiply_adds, params["branches"]))
    return sum(map(_count_multiply_adds, params.values())) * (
        params["length"] if name == "scan" else 1
    )


def _intercept_tuned_convolution(method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
    """Makes a tuned convolution trace as a matrix product with its nominal multiply-add count."""
    module = context.module if context.method_name == "__call__" else None
    # The optimised forms of `Convolution` use more or fewer multiplications than the definition.
    if isinstance(module, Convolution):
        y = jnp.zeros_like(jax.eval_shape(lambda: method(*args, **kwargs)))
    # On a CPU, the depthwise convolution is elementwise, so it would not be counted.
    elif isinstance(module, MBConv) and not devices.is_on_accelerator():
        y = method(*args, **kwargs)
    else:
        return method(*args, **kwargs)
    term_count = module.variables["params"]["kernel"].size
    return y + jnp.zeros((*y.shape[:-1], term_count), y.dtype) @ jnp.zeros((term_count, 1), y.dtype)


def _count_parameters(run: Run) -> int:
    """Returns the number of trainable parameters.

    The shapes are read from the weights file, so a custom model need not be imported.
    """
    path = model_storage.find_model_directory(run.directory) / model_storage.WEIGHTS_FILE_NAME
    with translate_read_errors(path, "weights", (safetensors.SafetensorError,)):
        file = safetensors.safe_open(path, "numpy")
    with file:
        names = [name for name in list(file.keys()) if name.startswith("params/")]
        return sum(math.prod(file.get_slice(name).get_shape()) for name in names)


def _time_frontend(model: classifier.Classifier, length: int) -> float:
    """Returns the front end's time in seconds per example of `length` samples.

    The result is the minimum over several batches, which excludes the first call's compilation.
    """
    batch_size = devices.get_inference_batch_size()
    pulses = _generate_noise(model, batch_size, length)
    transform = devices.compile_data_parallel(
        lambda _, pulses: model.network.compute_features(*pulses)
    )
    seconds = timeit.repeat(lambda: jax.block_until_ready(transform((), pulses)), number=1)
    return min(seconds) / batch_size


def _generate_noise(
    model: classifier.Classifier, batch_size: int, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns Gaussian noise `[batch_size, width]` and its lengths `[batch_size]` in samples."""
    signal: np.ndarray = np.zeros((batch_size, model.get_padded_width(length)), model.limits.dtype)
    real, imag = np.random.default_rng(0).standard_normal((2, batch_size, length))
    signal[:, :length] = real if model.limits.samples == "real" else real + 1j * imag
    return signal, np.full(batch_size, length, np.int32)
