"""Multi-head self-attention among the groups of a face."""

import math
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
        *_, groups, width = x.shape
        depth = width // self.heads
        # XLA is slow at products of tiny matrices, and quick with the batch as the last axis.
        columns = x.reshape(-1, groups, width).swapaxes(0, 1).reshape(-1, width).T
        qkv = _on_columns(self.qkv, columns)
        queries, keys, values = jnp.unstack(qkv.reshape(3, self.heads, depth, groups, -1))
        scores = _total(queries[:, :, None] * keys[:, :, :, None], 1) / math.sqrt(depth)
        weights = jax.nn.softmax(scores, 1)
        attended = _total(weights[:, None] * values[:, :, :, None], 2).reshape(width, -1)
        return _on_columns(self.out, attended).reshape(width, groups, -1).T.reshape(x.shape)


def _on_columns(layer: nnx.Linear, columns: Array) -> Array:
    assert layer.bias is not None
    return layer.kernel[...].T @ columns + layer.bias[...][:, None]


def _total(x: Array, axis: int) -> Array:
    return reduce(jnp.add, jnp.unstack(x, axis=axis))
