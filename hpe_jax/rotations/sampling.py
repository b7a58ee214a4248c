"""Random rotations."""

import jax
from jaxtyping import Array, Float

from hpe_jax.rotations.quaternion import quaternion_to_matrix


def sample_uniform(key: Array, shape: tuple[int, ...] = ()) -> Float[Array, "*shape 3 3"]:
    """Rotations drawn uniformly (by the Haar measure) with a `jax.random` key."""
    return quaternion_to_matrix(jax.random.normal(key, (*shape, 4)))
