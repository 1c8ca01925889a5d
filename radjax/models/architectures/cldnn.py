"""The RadioML paper's network.

ASCLDNN enables `attention` and `shortcuts`, SCLDNN enables only `shortcuts`, and CLDNN neither.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from radjax.errors import require
from radjax.models.convolution import Convolution
from radjax.models.dropout import Dropout
from radjax.models.linear import Linear
from radjax.models.lstm import LSTM
from radjax.registry import models


@models.register("cldnn")
class CLDNN(nn.Module):
    """Maps IQ frames `[batch, samples, 2]` to logits `[batch, outputs]`, as in section 3.3.

    Attributes:
      attention: whether `StepAttention` precedes the LSTM.
      sums: the number of weighted sums (equation 3), which become the LSTM's time steps. With 0,
        the time steps are weighted but not summed.
      over: "groups" sums over groups of consecutive time steps, and "queries" sums over all time
        steps with a learned query for each sum.
      shortcuts: whether the outputs of all convolutions are concatenated, or only the last is used.
      filters: the number of output channels of each convolution.
      width: the kernel width of each convolution.
      convolutions: the number of convolutional layers.
      lstms: the number of LSTM layers.
      dropout: the dropout rate after each convolution.
    """

    outputs: int
    attention: bool = True
    sums: int = 0
    over: str = "groups"
    shortcuts: bool = True
    filters: int = 200
    width: int = 8
    convolutions: int = 4
    lstms: int = 1
    dropout: float = 0.5
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        sizes = self.filters, self.width, self.convolutions, self.lstms
        require(
            min(sizes) >= 1,
            f"model.filters, width, convolutions and lstms must be 1 or more, got {sizes}",
        )
        require(0 <= self.dropout < 1, f"model.dropout must be in [0, 1), got {self.dropout}")
        layer_outputs = []
        for _ in range(self.convolutions):
            x = nn.relu(Convolution(self.filters, self.width, dtype=self.dtype)(x))
            layer_outputs.append(x := Dropout(self.dropout)(x, train=train))
        if self.shortcuts:
            x = jnp.concatenate(layer_outputs, -1)
        if self.attention:
            x = StepAttention(self.sums, self.over, dtype=self.dtype)(x)
        for features in (250, *[128] * (self.lstms - 1)):
            x = LSTM(features, self.dtype)(x)
        x = nn.relu(Linear(256, self.dtype)(x[:, -1]))
        return Linear(self.outputs, name="head")(x)


class StepAttention(nn.Module):
    """Applies attention over time (equations 1 to 3) to `[batch, steps, width]`.

    Returns `[batch, sums, width]`, or the weighted input if `sums` is 0. `CLDNN` describes `sums`
    and `over`.
    """

    sums: int = 0
    over: str = "groups"
    hidden: int = 32
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        step_count = x.shape[1]
        require(
            self.over in ("groups", "queries"),
            f"model.over must be groups or queries, got {self.over!r}",
        )
        require(
            0 <= self.sums <= step_count,
            f"model.sums must be from 0 to the frame length {step_count}, got {self.sums}",
        )
        query = x.mean(1, keepdims=True)
        # This is W [Q; K]. Without the tanh below, the query would cancel in the softmax.
        projection = Linear(self.hidden, self.dtype)(query) + Linear(self.hidden, self.dtype)(x)
        has_queries = self.over == "queries" and self.sums
        scores = Linear(self.sums if has_queries else 1)(jnp.tanh(projection)).mT
        if self.sums and not has_queries:
            is_in_group = (
                jnp.arange(step_count) * self.sums // step_count == jnp.arange(self.sums)[:, None]
            )
            scores = jnp.where(is_in_group, scores, -jnp.inf)
        weights = nn.softmax(scores)
        # The added axis represents a single attention head.
        self.sow("intermediates", "attention_weights", weights[:, None])
        if self.sums:
            return weights.astype(x.dtype) @ x
        return x * (weights.mT * step_count).astype(x.dtype)
