"""Multi-head self-attention among the groups of a face."""

import math
from collections.abc import Sequence
from functools import reduce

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
        qkv = self.qkv(x).reshape(*x.shape[:-1], 3, self.heads, -1)
        queries, keys, values = (jnp.unstack(part, axis=-3) for part in jnp.unstack(qkv, axis=-3))
        attended = [_attend(query, keys, values) for query in queries]
        return self.out(jnp.stack(attended, -3).reshape(x.shape))


def _attend(query: Array, keys: Sequence[Array], values: Sequence[Array]) -> Array:
    # Group by group: with so few, XLA's products of tiny matrices take three times as long.
    scores = [(query * key).sum(-1, keepdims=True) / math.sqrt(query.shape[-1]) for key in keys]
    top = jax.lax.stop_gradient(reduce(jnp.maximum, scores))
    weights = [jnp.exp(score - top) for score in scores]
    return reduce(jnp.add, map(jnp.multiply, weights, values)) / reduce(jnp.add, weights)
