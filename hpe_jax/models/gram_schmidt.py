"""The layer that turns six free numbers into a rotation."""

from flax import nnx
from jaxtyping import Array, Float

from hpe_jax import rotations


class GramSchmidt(nnx.Module):
    """`b1 = a1/|a1|`, `b2` the normalised part of `a2` orthogonal to `b1`, `b3 = b1 × b2`."""

    def __call__(self, sixd: Float[Array, "*batch 6"]) -> Float[Array, "*batch 3 3"]:
        return rotations.sixd_to_matrix(sixd)
