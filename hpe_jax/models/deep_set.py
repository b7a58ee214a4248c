"""The Deep Set layer (Zaheer et al. 2017)."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

import jax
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


@jax.custom_jvp
def _max_over_points(points: Array, kernel: Array) -> Array:
    """`(points @ kernel).max(1)`, unrolled so that XLA makes one loop of it."""
    return reduce(jnp.maximum, (_project(point, kernel) for point in _coordinates(points)))


def _of_best_points(points: Array, kernel: Array) -> Array:
    """The same by keeping each feature's best point, whose gradient is quicker."""
    best, *others = _coordinates(points)
    top = _project(best, kernel)
    for point in others:
        wins = (score := _project(point, kernel)) > top
        top = jnp.maximum(score, top)
        best = [jnp.where(wins, new, old) for new, old in zip(point, best, strict=True)]
    return _project(best, kernel)


_max_over_points.defjvp(lambda values, changes: jax.jvp(_of_best_points, values, changes))


def _coordinates(points: Array) -> list[list[Array]]:
    return [jnp.split(point, points.shape[2], 1) for point in jnp.unstack(points, axis=1)]


def _project(point: Sequence[Array], kernel: Array) -> Array:
    return reduce(jnp.add, (axis * row[None] for axis, row in zip(point, kernel, strict=True)))
