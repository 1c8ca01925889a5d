"""The front end that passes radio frames to the model as IQ samples with unit power."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from radjax.errors import require
from radjax.frontends.frontend import pad_with_zeros, scale_to_unit_power
from radjax.registry import frontends


@frontends.register("iq")
@dataclass(frozen=True)
class IQ:
    """Returns I and Q as `[batch, size, 2]`, at unit power because gain is independent of class."""

    size: int = 128

    def __post_init__(self) -> None:
        require(
            type(self.size) is int and self.size >= 1,
            f"frontend.size must be an integer of 1 or more, got {self.size!r}",
        )

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.size,)

    def __call__(self, signal: jax.Array, length: jax.Array) -> jax.Array:
        z = jax.vmap(scale_to_unit_power)(pad_with_zeros(signal, self.size), length)
        return jnp.stack([z.real, z.imag], -1)
