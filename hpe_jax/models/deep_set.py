"""The Deep Set layer (Zaheer et al. 2017)."""

from collections.abc import Callable, Sequence
from itertools import pairwise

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
    """`decoder(max over points of encoder(point))`: the points' order cannot matter."""

    def __init__(self, encoder: Dense, decoder: Dense) -> None:
        self.encoder, self.decoder = encoder, decoder

    def __call__(self, points: Float[Array, "*batch points axes"]) -> Float[Array, "*batch width"]:
        return self.decoder(self.encoder(points).max(-2))
