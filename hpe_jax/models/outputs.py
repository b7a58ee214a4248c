"""The ways in which a network's last layer can stand for a rotation."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax.numpy as jnp
from flax import nnx
from jax import Array

from hpe_jax import rotations
from hpe_jax.models.gram_schmidt import GramSchmidt

Regressed = Literal["6d", "9d", "quaternion", "euler"]
Output = Regressed | Literal["matrix"]


class Representation(NamedTuple):
    shape: tuple[int, ...]
    to_matrix: Callable[[Array], Array]
    from_matrix: Callable[[Array], Array]


REPRESENTATIONS: dict[Output, Representation] = {
    "6d": Representation((6,), GramSchmidt(), rotations.matrix_to_sixd),
    "9d": Representation((9,), rotations.nined_to_matrix, rotations.matrix_to_nined),
    "quaternion": Representation(
        (4,), rotations.quaternion_to_matrix, rotations.matrix_to_quaternion
    ),
    # Yaw, pitch and roll in the datasets' convention; radians keep them near the others' scale.
    "euler": Representation(
        (3,),
        lambda radians: rotations.euler_to_matrix(jnp.degrees(radians), "300w_lp"),
        lambda matrix: jnp.radians(rotations.matrix_to_euler(matrix, "300w_lp")),
    ),
    "matrix": Representation((3, 3), jnp.asarray, jnp.asarray),
}


def to_matrix(numbers: Array, output: Output) -> Array:
    """The rotations that a network's numbers stand for."""
    return REPRESENTATIONS[output].to_matrix(numbers)


def output_layer(features: int, output: Regressed, rngs: nnx.Rngs) -> nnx.Linear:
    """A float32 dense layer that starts near the frontal pose, away from every singularity."""
    representation = REPRESENTATIONS[output]
    return nnx.Linear(
        features,
        representation.shape[0],
        kernel_init=nnx.initializers.variance_scaling(0.01, "fan_in", "normal"),
        bias_init=lambda *_: representation.from_matrix(jnp.eye(3, dtype=jnp.float32)),
        precision="highest",
        rngs=rngs,
    )
