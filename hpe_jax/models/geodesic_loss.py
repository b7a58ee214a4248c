"""The loss that measures error as an angle."""

from flax import nnx
from jaxtyping import Array, Float

from hpe_jax import rotations


class GeodesicLoss(nnx.Module):
    """The mean of `acos((tr(Rp·Rgtᵀ) − 1) / 2)`, in radians, with a finite gradient everywhere."""

    def __call__(
        self, predicted: Float[Array, "*batch 3 3"], true: Float[Array, "*batch 3 3"]
    ) -> Float[Array, ""]:
        return rotations.geodesic_distance(predicted, true).mean()
