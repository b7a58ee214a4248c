"""The shortest path between two rotations: its length and the points on it."""

import jax
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import ArrayLike, arctan2, as_float, norm, skew_part, trace
from hpe_jax.rotations.group import compose, inverse
from hpe_jax.rotations.rotvec import matrix_to_rotvec, rotvec_to_matrix


@jax.jit
def geodesic_distance(a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch"]:
    """The angle of the rotation from `a` to `b`, in radians from 0 to π. Leading axes broadcast.

    This equals `acos((tr(a·bᵀ) − 1) / 2)`, without that form's infinite slope and loss of half
    the digits at 0 and π. At 0 it has a cusp, with gradient zero; its square has the right first
    and second derivatives there too.
    """
    relative = compose(a, inverse(b))
    return arctan2(norm(skew_part(relative)), trace(relative) - 1)


@jax.jit
def slerp(a: ArrayLike, b: ArrayLike, t: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """The rotation a fraction `t` of the way from `a` to `b`. Leading axes broadcast with `t`.

    When they are 180° apart there are two shortest paths, and either may be taken.
    """
    step = matrix_to_rotvec(compose(inverse(a), b))
    return compose(a, rotvec_to_matrix(as_float(t, (), "fractions")[..., None] * step))
