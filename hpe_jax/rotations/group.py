"""Products of rotations, at full precision whatever the accelerator's default for `@` is."""

import jax
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import ArrayLike, as_float, as_matrix, dot, matmul


@jax.jit
def compose(a: ArrayLike, b: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """`a @ b`: first `b`, then `a`. Leading axes broadcast."""
    return matmul(as_matrix(a), as_matrix(b))


@jax.jit
def inverse(matrix: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """The opposite rotation, which is the transpose."""
    return as_matrix(matrix).mT


@jax.jit
def apply(matrix: ArrayLike, vectors: ArrayLike) -> Float[Array, "*batch 3"]:
    """Rotate (..., 3) vectors. Leading axes broadcast."""
    return dot(as_matrix(matrix), as_float(vectors, (3,), "vectors")[..., None, :])
