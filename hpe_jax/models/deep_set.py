"""The Deep Set layer (Zaheer et al. 2017)."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

Activation = Callable[[Array], Array]


class Dense(nnx.Module):
    """Dense layers through the given widths, each followed by the activation and dropout."""

    def __init__(
        self, widths: Sequence[int], activation: Activation, dropout: float = 0.0, *, rngs: nnx.Rngs
    ) -> None:
        self.layers = nnx.List([nnx.Linear(a, b, rngs=rngs) for a, b in pairwise(widths)])
        self.activation = activation
        self.dropout = nnx.Dropout(dropout, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        for layer in self.layers:
            x = self.dropout(self.activation(layer(x)))
        return x


class DeepSet(nnx.Module):
    """`decoder(activation(max over points of W·point + b))`: the points' order cannot matter.

    For a rising activation such as ReLU, that is the maximum of the activations.
    """

    def __init__(
        self, widths: Sequence[int], activation: Activation, dropout: float = 0.0, *, rngs: nnx.Rngs
    ) -> None:
        """`widths` are those of a point, of the encoder, and of each layer of the decoder."""
        self.kernel = nnx.Param(nnx.initializers.lecun_normal()(rngs.params(), tuple(widths[:2])))
        self.bias = nnx.Param(jnp.zeros(widths[1], jnp.float32))
        self.activation = activation
        self.dropout = nnx.Dropout(dropout, rngs=rngs)
        self.decoder = Dense(widths[1:], activation, dropout, rngs=rngs)

    def __call__(self, points: Float[Array, "batch points axes"]) -> Float[Array, "batch width"]:
        pooled = _max_over_points(points, self.kernel[...]) + self.bias[None]
        return self.decoder(self.dropout(self.activation(pooled)))


def _max_over_points(points: Array, kernel: Array) -> Array:
    """`(points @ kernel).max(1)`, by keeping each feature's best point, for a quicker gradient."""

    def project(axes: Sequence[Array]) -> Array:
        return reduce(jnp.add, (axis * row[None] for axis, row in zip(axes, kernel, strict=True)))

    best, *others = (jnp.split(point, len(kernel), 1) for point in jnp.unstack(points, axis=1))
    top = project(best)
    for point in others:
        wins = (score := project(point)) > top
        top = jnp.maximum(score, top)
        best = [jnp.where(wins, new, old) for new, old in zip(point, best, strict=True)]
    return project(best)
