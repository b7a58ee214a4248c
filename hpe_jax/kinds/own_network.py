"""A pose from a user's own Flax module."""

from dataclasses import dataclass
from typing import Any

from flax import nnx
from flax.typing import Dtype
from jax import Array

from hpe_jax.kinds.kind import Batch
from hpe_jax.kinds.pose import Pose
from hpe_jax.models.outputs import REPRESENTATIONS, Output


@dataclass(frozen=True)
class OwnNetwork:
    """Stands for your own Flax module, which only your code can build."""

    class_name: str
    layout: str | None = None
    """The layout of the landmarks it reads, if it reads any."""


class OwnPose(Pose):
    Settings = OwnNetwork

    def network(self, rngs: nnx.Rngs, dtype: Dtype) -> nnx.Module:
        raise ValueError(
            f"this model is your own {self.settings.class_name}: "
            "pass an instance as network=, or --network MODULE:FACTORY"
        )

    def regress(self, network: Any, batch: Batch) -> tuple[Array, Output]:
        """Such a module states its representation by the shape that it returns."""
        output = getattr(network, "regress", network)(*self.inputs(batch))
        for name, representation in REPRESENTATIONS.items():
            if output.shape[1:] == representation.shape:
                return output, name
        raise ValueError(
            f"the network's output has shape {output.shape}; expected (batch, 3, 3), or (batch, n) "
            "with n 6 (6D), 9 (9D), 4 (quaternion) or 3 (Euler angles)"
        )
