"""How fast a sequence of rotations turns."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import ArrayLike, as_float, as_matrix
from hpe_jax.rotations.group import compose, inverse
from hpe_jax.rotations.rotvec import matrix_to_rotvec


def angular_velocity(matrices: ArrayLike, seconds: ArrayLike) -> Float[Array, "*batch steps 3"]:
    """The steady turn from each of (..., n, 3, 3) rotations to the next: (..., n − 1, 3).

    Each vector is the axis, in the camera's frame, times the degrees a second. `seconds` holds the
    (..., n) times, or is the one step between them. A step that takes no time gives NaN, and one of
    over 180° is read as the shorter turn the other way.
    """
    matrices = as_matrix(matrices)
    # NumPy takes the differences where it can: in float32 a clock's reading is minutes coarse.
    times = seconds if isinstance(seconds, jax.Array) else np.asarray(seconds, float)
    if matrices.ndim < 3 or times.shape[-1:] not in ((), matrices.shape[-3:-2]):
        raise ValueError(
            "expected (..., n, 3, 3) rotations, and (..., n) times or one step, "
            f"got {matrices.shape} and {times.shape}"
        )
    return _velocity(matrices, times[..., 1:] - times[..., :-1] if times.ndim else times)


@jax.jit
def _velocity(matrices: Array, steps: ArrayLike) -> Array:
    turns = matrix_to_rotvec(compose(matrices[..., 1:, :, :], inverse(matrices[..., :-1, :, :])))
    elapsed = as_float(steps, (), "seconds")[..., None]
    return jnp.degrees(turns) / jnp.where(elapsed == 0, jnp.nan, elapsed)
