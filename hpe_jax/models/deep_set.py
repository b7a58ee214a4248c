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
    """`ρ(max over points x of φ(x))`, in which the points' order cannot matter.

    The encoder φ is `activation(W·x + b)` and the decoder ρ is dense layers. With
    `max_before_activation`, φ's activation and dropout follow the maximum instead. That is quicker,
    and the same function for a rising activation, such as ReLU, without dropout.
    """

    def __init__(
        self,
        widths: Sequence[int],
        activation: Activation,
        dropout: float = 0.0,
        *,
        max_before_activation: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        """`widths` are those of a point, of the encoder, and of each layer of the decoder."""
        self.kernel = nnx.Param(nnx.initializers.lecun_normal()(rngs.params(), tuple(widths[:2])))
        self.bias = nnx.Param(jnp.zeros(widths[1], jnp.float32))
        self.activation, self.max_before_activation = activation, max_before_activation
        self.dropout = nnx.Dropout(dropout, rngs=rngs)
        self.decoder = Dense(widths[1:], activation, dropout, rngs=rngs)

    def __call__(self, points: Float[Array, "batch points axes"]) -> Float[Array, "batch width"]:
        projected = [x @ self.kernel[...] for x in jnp.unstack(points, axis=1)]
        if self.max_before_activation:
            return self.decoder(self._activate(reduce(jnp.maximum, projected)))
        return self.decoder(reduce(jnp.maximum, map(self._activate, projected)))

    def _activate(self, projected: Array) -> Array:
        return self.dropout(self.activation(projected + self.bias[None]))
