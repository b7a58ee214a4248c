"""The losses that the papers train with and compare."""

from collections.abc import Callable, Mapping
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from hpe_jax.models.geodesic_loss import GeodesicLoss
from hpe_jax.models.outputs import REPRESENTATIONS, Output, to_matrix

Loss = Literal["geodesic", "mse", "mse+geodesic", "l1"]
OwnLoss = Callable[[Array, Array], Array | Mapping[str, Array]]
"""From predicted and true (batch, 3, 3) rotations to a loss, or to its terms by name."""
PoseLoss = Callable[[Array, Output, Array], dict[str, Array]]
"""From a network's numbers, their representation and the true rotations, to named scalars."""


def pose_loss(
    loss: Loss | OwnLoss, numbers: Array, output: Output, true: Array
) -> dict[str, Array]:
    """A `PoseLoss`, once `loss` is given.

    MSE and L1 compare in the output's own representation, except that 6D is compared as the matrix
    after Gram-Schmidt, as in its paper.
    """
    predicted = to_matrix(numbers, output)
    if callable(loss):
        # A GPU or TPU would round a product of rotations, and with it every small angle.
        with jax.default_matmul_precision("highest"):
            own = loss(predicted, true)
        return {
            k: jnp.mean(v) for k, v in (own if isinstance(own, Mapping) else {"pose": own}).items()
        }
    difference = (
        predicted - true if output == "6d" else numbers - REPRESENTATIONS[output].from_matrix(true)
    )
    terms = {
        "geodesic": lambda: GeodesicLoss()(predicted, true),
        "mse": lambda: jnp.square(difference).mean(),
        "l1": lambda: jnp.abs(difference).mean(),
    }
    first, *rest = (terms[name]() for name in loss.split("+"))
    return {"pose": sum(rest, first)}
