"""A pose from a crop: 6DRepNet."""

from typing import Any

from flax import nnx
from flax.typing import Dtype
from jax import Array

from hpe_jax.kinds.kind import Arrays, AsMatrix, Batch
from hpe_jax.kinds.pose import Pose
from hpe_jax.models import SixDRepNet, SixDRepNetConfig
from hpe_jax.models.outputs import Output


class CropPose(Pose):
    Settings = SixDRepNetConfig

    def network(self, rngs: nnx.Rngs, dtype: Dtype) -> nnx.Module:
        return SixDRepNet(self.settings, dtype=dtype, rngs=rngs)

    def regress(self, network: Any, batch: Batch) -> tuple[Array, Output]:
        if self.settings.inverse_y_up:
            return network(*self.inputs(batch)), "matrix"
        return super().regress(network, batch)

    def predict(self, network: Any, batch: Batch, as_matrix: AsMatrix) -> Arrays:
        return {"rotation": network(*self.inputs(batch), as_matrix)}
