"""A pose from landmarks, and perhaps a crop: GADS and GADS-Hybrid."""

from flax import nnx
from flax.typing import Dtype

from hpe_jax.kinds.pose import Pose
from hpe_jax.models import GADS, GADSConfig, GADSHybrid


class LandmarkPose(Pose):
    Settings = GADSConfig

    def network(self, rngs: nnx.Rngs, dtype: Dtype) -> nnx.Module:
        """Always in float32: it is too small to gain from less."""
        if self.landmarks is None:
            raise ValueError("a GADS model needs a landmark layout")
        layout = self.landmarks.layout
        if self.picture is None:
            return GADS(self.settings, layout, rngs=rngs)
        return GADSHybrid(self.settings, layout, self.picture.image_size, rngs=rngs)
