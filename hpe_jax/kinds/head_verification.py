"""Whether a find is a head, from a crop that shows what lies round it: the verifier."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from flax import nnx
from flax.typing import Dtype

from hpe_jax.geometry.head_box import FALSE_FIND_CROP
from hpe_jax.io.settings import Amount
from hpe_jax.kinds.kind import Arrays, AsMatrix, Batch, Draw, Kind
from hpe_jax.kinds.whole_head import presence_loss, shows_a_head
from hpe_jax.models import HeadVerifier, VerifierConfig
from hpe_jax.models.losses import PoseLoss

# The share of scenes that are shown whole, or any small picture on black would pass for a portrait.
_WHOLE = 0.2


@dataclass(frozen=True)
class VerificationWeights:
    """The weight of each term of the loss."""

    presence_weight: Amount = 1.0
    """Of the cross-entropy of the head score."""


class HeadVerification(Kind):
    Settings = VerifierConfig
    Weights = VerificationWeights
    LABELS = frozenset({"head_box"})
    OUTPUTS = ("score",)

    def network(self, rngs: nnx.Rngs, dtype: Dtype) -> nnx.Module:
        return HeadVerifier(self.settings, dtype=dtype, rngs=rngs)

    def batch(self, draw: Draw) -> Batch:
        """Crops on heads, beside them, and on the middle of scenes, which is a false find."""
        samples, how, rng, rows, _ = draw
        assert self.picture
        size, count = self.picture.image_size, len(samples)
        centre, side = self.picture.squares(samples["head_box"])
        if not samples.has_heads:
            side = np.where(rng.random(count) < _WHOLE, side, side / FALSE_FIND_CROP)
        # Other angles would give the scenes, which are cut close, black corners to be known by.
        turn = 90 * rng.integers(0, 4, count) * (rng.random(count) < how.locating.upturned)
        transforms = how.geometric.transforms(centre, side, size, rng, turn)
        is_stray = rng.random(count) < how.locating.stray * samples.has_heads
        far = how.locating.far_transforms(
            centre, side, size, rng, is_stray, how.geometric.flip, has_heads=True
        )
        for row in np.flatnonzero(is_stray):
            is_stray[row] = not shows_a_head(far[row], samples["all_heads"][row], size)
        transforms[is_stray] = far[is_stray]
        is_head = (~is_stray & samples.has_heads).astype(np.float32)
        return how.crops(samples, transforms, size, rng, rows) | {"is_head": is_head[rows]}

    def losses(self, network: Any, batch: Batch, pose_loss: PoseLoss) -> Arrays:
        return {"presence": presence_loss(network(*self.inputs(batch)), batch)}

    def predict(self, network: Any, batch: Batch, as_matrix: AsMatrix) -> Arrays:
        return {"score": jax.nn.sigmoid(network(*self.inputs(batch)))}

    def metadata(self) -> dict[str, Any]:
        return super().metadata() | {"verifies": True}
