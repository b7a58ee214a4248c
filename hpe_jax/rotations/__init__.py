"""Rotations in 3D, as functions on arrays.

A rotation is a (..., 3, 3) matrix that acts on column vectors. Every function takes any leading
axes, computes in float32 or wider, and works under `jit`, `vmap` and `grad`. Values and gradients
are finite for finite input, at the singularities too, and second derivatives are right wherever
they exist. NaN in gives NaN out.
"""

from typing import TYPE_CHECKING

from hpe_jax.lazy import on_first_use

if TYPE_CHECKING:
    from hpe_jax.rotations.euler import (
        EULER_ORDERS,
        Convention,
        euler_to_matrix,
        matrix_to_euler,
        wrap_degrees,
    )
    from hpe_jax.rotations.geodesic import geodesic_distance, slerp
    from hpe_jax.rotations.gram_schmidt import matrix_to_sixd, sixd_to_matrix
    from hpe_jax.rotations.group import apply, compose, inverse
    from hpe_jax.rotations.procrustes import (
        Similarity,
        align,
        matrix_to_nined,
        mean,
        nined_to_matrix,
    )
    from hpe_jax.rotations.quaternion import matrix_to_quaternion, quaternion_to_matrix
    from hpe_jax.rotations.rotvec import matrix_to_rotvec, rotvec_to_matrix
    from hpe_jax.rotations.sampling import sample_uniform
    from hpe_jax.rotations.velocity import angular_velocity
else:
    __getattr__ = on_first_use(__name__)

__all__ = [
    "EULER_ORDERS",
    "Convention",
    "Similarity",
    "align",
    "angular_velocity",
    "apply",
    "compose",
    "euler_to_matrix",
    "geodesic_distance",
    "inverse",
    "matrix_to_euler",
    "matrix_to_nined",
    "matrix_to_quaternion",
    "matrix_to_rotvec",
    "matrix_to_sixd",
    "mean",
    "nined_to_matrix",
    "quaternion_to_matrix",
    "rotvec_to_matrix",
    "sample_uniform",
    "sixd_to_matrix",
    "slerp",
    "wrap_degrees",
]
