"""Multi-head self-attention among the groups of a face."""

import math

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float


class GroupAttention(nnx.Module):
    """`softmax(Q·Kᵀ / √d)·V` in each head, over one vector a group."""

    def __init__(self, width: int, heads: int, *, rngs: nnx.Rngs) -> None:
        self.heads = heads
        self.qkv = nnx.Linear(width, 3 * width, rngs=rngs)
        self.out = nnx.Linear(width, width, rngs=rngs)

    def __call__(
        self, x: Float[Array, "*batch groups width"]
    ) -> Float[Array, "*batch groups width"]:
        q, k, v = jnp.unstack(self.qkv(x).reshape(*x.shape[:-1], 3, self.heads, -1), axis=-3)
        scores = jnp.einsum("...qhd,...khd->...hqk", q, k) / math.sqrt(q.shape[-1])
        attended = jnp.einsum("...hqk,...khd->...qhd", jax.nn.softmax(scores), v)
        return self.out(attended.reshape(x.shape))
