"""The losses that the papers train with and compare."""

from typing import Literal

import jax.numpy as jnp
from jax import Array

from hpe_jax.models.geodesic_loss import GeodesicLoss
from hpe_jax.models.outputs import representation_of, to_matrix

Loss = Literal["geodesic", "mse", "mse+geodesic", "l1"]


def pose_loss(loss: Loss, output: Array, true: Array) -> Array:
    """The loss of a network's `output` against (batch, 3, 3) rotations.

    MSE and L1 compare in the output's own representation, except that 6D is compared as the matrix
    after Gram-Schmidt, as in its paper.
    """
    terms = {
        "geodesic": lambda: GeodesicLoss()(to_matrix(output), true),
        "mse": lambda: jnp.square(_difference(output, true)).mean(),
        "l1": lambda: jnp.abs(_difference(output, true)).mean(),
    }
    first, *rest = (terms[name]() for name in loss.split("+"))
    return sum(rest, first)


def _difference(output: Array, true: Array) -> Array:
    if output.shape[1:] in ((6,), (3, 3)):
        return to_matrix(output) - true
    return output - representation_of(output).from_matrix(true)
