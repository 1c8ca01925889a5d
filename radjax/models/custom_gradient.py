"""Custom reverse-mode gradients that, unlike `jax.custom_vjp`, also support forward mode.

JAX computes a gradient by transposing a function's linear map from input tangents to output
tangents. Here that map is a primitive: forward mode evaluates it by autodiff, and its transpose
rule calls the custom backward function.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

_tangent_primitive = Primitive("tangent_with_custom_transpose")


def apply_with_custom_gradient(
    forward: Callable[..., tuple[jax.Array, tuple]],
    backward: Callable[[tuple, jax.Array], Sequence[jax.Array]],
    *inputs: jax.Array,
) -> jax.Array:
    """Returns the output of `forward`, with `backward` as its reverse-mode gradient.

    Args:
      forward: maps `inputs` to `(y, residuals)`, where `residuals` is a tuple of arrays.
      backward: maps `(residuals, dy)` to one gradient for each input.
      *inputs: the differentiable arguments of `forward`.
    """
    input_count = len(inputs)

    def compute_output(*inputs: jax.Array) -> jax.Array:
        return forward(*inputs)[0]

    def compute_jvp(inputs: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
        y, residuals = forward(*inputs)
        return y, _tangent_primitive.bind(
            *tangents,
            *inputs,
            *residuals,
            input_count=input_count,
            output_type=jax.typeof(y),
            tangent_map=lambda *args: jax.jvp(
                compute_output, args[input_count : 2 * input_count], args[:input_count]
            )[1],
            transposed_map=lambda dy, *primals: backward(primals[input_count:], dy),
        )

    function = jax.custom_jvp(compute_output)
    function.defjvp(compute_jvp)
    return function(*inputs)


def _evaluate_tangent(*args: Any, tangent_map: Callable, **_: Any) -> jax.Array:
    return tangent_map(*args)


def _differentiate_tangent(
    args: Sequence, tangents: Sequence, *, tangent_map: Callable, **_: Any
) -> Any:
    return jax.jvp(tangent_map, tuple(args), tuple(map(ad.instantiate_zeros, tangents)))


def _transpose_tangent(
    dy: Any, *args: Any, input_count: int, transposed_map: Callable, **_: Any
) -> list:
    gradients = transposed_map(ad.instantiate_zeros(dy), *args[input_count:])
    return [gradients[i] if ad.is_undefined_primal(arg) else None for i, arg in enumerate(args)]


def _batch_tangent(
    args: Sequence, axes: Sequence, *, input_count: int, output_type: Any, **maps: Callable
) -> tuple[jax.Array, int]:
    batch_size = next(
        arg.shape[axis] for arg, axis in zip(args, axes, strict=True) if axis is not None
    )
    stacked = [
        batching.bdim_at_front(arg, axis, batch_size) for arg, axis in zip(args, axes, strict=True)
    ]
    output_type = jax.core.ShapedArray((batch_size, *output_type.shape), output_type.dtype)
    batched = {name: jax.vmap(function) for name, function in maps.items()}
    return _tangent_primitive.bind(
        *stacked, input_count=input_count, output_type=output_type, **batched
    ), 0


_tangent_primitive.def_impl(_evaluate_tangent)
_tangent_primitive.def_abstract_eval(lambda *_, output_type, **__: output_type)
mlir.register_lowering(
    _tangent_primitive, mlir.lower_fun(_evaluate_tangent, multiple_results=False)
)
ad.primitive_jvps[_tangent_primitive] = _differentiate_tangent
ad.primitive_transposes[_tangent_primitive] = _transpose_tangent
batching.primitive_batchers[_tangent_primitive] = _batch_tangent
