"""CNN&Transformer: sections 3.1 and 4.2.2 of the radar paper (doi:10.3390/rs14153690)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.models.convolution import Convolution
from radjax.models.encoder import Encoder
from radjax.models.normalization import BatchNorm
from radjax.registry import models

# Keras defaults to "glorot". Both have the same variance for square kernels, such as those of Q, K
# and V.
_INITIALISERS = {
    "lecun": nn.initializers.lecun_normal(),
    "glorot": nn.initializers.glorot_uniform(),
}
_ACTIVATIONS = {"relu": nn.relu, "gelu": nn.gelu}


@models.register("cnn_transformer")
class CNNTransformer(nn.Module):
    """Maps spectra `[batch, bins]` to float32 logits `[batch, outputs]`.

    `dtype` is the compute dtype. The parameters are always float32.
    """

    outputs: int
    encoders: int = 4
    heads: int = 8
    hidden: int = 384
    filters: tuple[int, ...] = (16, 32, 64, 128)
    kernel_size: int = 16
    stride: int = 4
    initialiser: str = "lecun"
    momentum: float = 0.9  # The momentum of batch normalisation. Keras defaults to 0.99.
    activation: str = "relu"  # The activation function of each encoder's MLP.
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        sizes = (self.encoders, self.hidden, self.kernel_size, self.stride, *self.filters)
        require(
            self.filters and min(sizes) > 0,
            "model.encoders, hidden, kernel_size, stride and filters must be above 0, got "
            f"{self.encoders}, {self.hidden}, {self.kernel_size}, {self.stride} and "
            f"{self.filters}; correct the config",
        )
        require(
            self.initialiser in _INITIALISERS,
            f"model.initialiser must be lecun or glorot, got {self.initialiser!r}",
        )
        require(
            self.activation in _ACTIVATIONS,
            f"model.activation must be relu or gelu, got {self.activation!r}",
        )
        require(0 <= self.momentum < 1, f"model.momentum must be in [0, 1), got {self.momentum}")
        kernel_init, activation = _INITIALISERS[self.initialiser], _ACTIVATIONS[self.activation]
        x = features[..., None]
        for filters in self.filters:  # Equations 1 and 2.
            x = nn.relu(
                Convolution(filters, self.kernel_size, self.stride, self.dtype, kernel_init)(x)
            )
            x = BatchNorm(self.momentum)(x, train=train)

        batch_size, _, width = x.shape
        class_token = self.param("class_token", nn.initializers.normal(0.02), (width,))
        class_token = jnp.broadcast_to(class_token.astype(self.dtype), (batch_size, 1, width))
        z = jnp.concatenate([class_token, x], axis=1)  # Equation 3.

        # Equation 18 reads only the class token, so the last encoder computes no other row.
        for remaining in reversed(range(self.encoders)):
            encoder = Encoder(self.heads, self.hidden, self.dtype, activation, kernel_init)
            z = encoder(z, first_only=remaining == 0)
        return nn.Dense(self.outputs, kernel_init=kernel_init, name="head")(
            z[:, 0].astype(jnp.float32)
        )
