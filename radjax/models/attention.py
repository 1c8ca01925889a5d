"""Multi-head self-attention as the radar paper defines it, without biases or output projection."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from radjax.errors import require

_matmul_float32 = partial(jnp.matmul, preferred_element_type=jnp.float32)


class SelfAttention(nn.Module):
    """Applies equations 11 to 15 of the radar paper to `[batch, tokens, width]`.

    Returns an array of the same shape, or only the first token's row `[batch, 1, width]` if
    `first_only` is set. The kernel is the concatenation of W_Q, W_K and W_V along its last axis.
    """

    heads: int

    @nn.compact
    def __call__(self, x: jax.Array, *, first_only: bool = False) -> jax.Array:
        batch_size, token_count, width = x.shape
        require(
            self.heads > 0 and width % self.heads == 0,
            f"{self.heads} heads do not divide a width of {width}; set model.heads to a divisor",
        )
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (width, 3 * width))
        kernel, scale = kernel.astype(x.dtype), (width // self.heads) ** -0.5
        # The fused cuDNN kernel does not return the attention weights, so they are recomputed.
        if self.is_mutable_collection("intermediates"):
            q, k, _ = jnp.unstack(
                (x @ kernel).reshape(batch_size, token_count, 3, self.heads, -1), axis=2
            )
            weights = nn.dot_product_attention_weights(q[:, :1] if first_only else q, k)
            self.sow("intermediates", "attention_weights", weights)
        if first_only:
            wq, wk, wv = jnp.unstack(kernel.reshape(width, 3, self.heads, -1), axis=1)
            return _attend_from_first_token(x, scale * wq, wk, wv).reshape(batch_size, 1, width)
        projections = jnp.split(x @ kernel, 3, axis=-1)
        q, k, v = (
            projection.reshape(batch_size, token_count, self.heads, -1)
            for projection in projections
        )
        if _is_cudnn_supported(q):
            return _attend_with_cudnn(q, k, v).reshape(x.shape)
        q, k, v = (projection.swapaxes(1, 2) for projection in (q, k, v))
        weights = nn.softmax(_matmul_float32(scale * q, k.mT)).astype(x.dtype)
        return (weights @ v).swapaxes(1, 2).reshape(x.shape)


def _is_cudnn_supported(q: jax.Array) -> bool:
    """Returns True if cuDNN's fused attention supports the queries `q` on this device.

    It requires bfloat16, an Ampere or later GPU, and a head dimension that is a multiple of 8.
    """
    capability = getattr(jax.devices()[0], "compute_capability", "")
    is_ampere_or_later = capability[:1].isdigit() and float(capability) >= 8
    return is_ampere_or_later and q.dtype == jnp.bfloat16 and q.shape[-1] % 8 == 0


def _attend_with_cudnn(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    """Returns the attention output for `q`, `k` and `v`, each `[batch, tokens, heads, d]`.

    cuDNN requires an even token count, so an odd count is padded with one masked token.
    """
    batch_size, token_count = q.shape[:2]
    q, k, v = (jnp.pad(x, ((0, 0), (0, token_count % 2), (0, 0), (0, 0))) for x in (q, k, v))
    lengths = jnp.full(batch_size, token_count) if token_count % 2 else None
    y = jax.nn.dot_product_attention(q, k, v, key_value_seq_lengths=lengths, implementation="cudnn")
    return y[:, :token_count]


def _attend_from_first_token(
    x: jax.Array, wq: jax.Array, wk: jax.Array, wv: jax.Array
) -> jax.Array:
    """Returns the first token's attention output `[batch, heads, d]`.

    `x` is `[batch, tokens, width]` and each weight matrix is `[width, heads, d]`. With a single
    query, K and V are never computed: q (X W_K)' = (q W_K') X' and p X W_V = (p X) W_V.
    """
    q = jnp.einsum("bw,whd->bhd", x[:, 0], wq)
    scores = _matmul_float32(jnp.einsum("bhd,whd->bhw", q, wk), x.mT)
    return jnp.einsum("bhw,whd->bhd", nn.softmax(scores).astype(x.dtype) @ x, wv)
