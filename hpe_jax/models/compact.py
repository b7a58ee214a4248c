"""The network of compact360 and large360: a 6DRepNet that also says where the head is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float
from msgspec import Meta

from hpe_jax.geometry.face68 import reference_head
from hpe_jax.geometry.head_box import HEAD_CENTRE, HEAD_SIDE, head_squares
from hpe_jax.io.settings import Count, Fraction, Positive
from hpe_jax.models.backbones import BackboneName, build_backbone
from hpe_jax.models.convolution import Conv, batch_norm
from hpe_jax.models.outputs import Output, output_layer, to_matrix

_LAYOUT_WIDTH = 64
_TYPICAL_ERROR_DEG = 8.0


@dataclass(frozen=True)
class CompactConfig:
    """The network."""

    backbone: BackboneName = "resnet18"
    """What reads the crop."""
    stages: Count | None = 3
    """How many of the backbone's stages or blocks are kept."""
    shape_modes: Count = 32
    """The ways in which a face's landmarks can differ from the reference head's."""
    head_crop: Positive = 1.3
    """The side of the crop that the model reads best, as a multiple of the head's box."""
    face_crop: Positive | None = None
    """The same where the face shows, and the crop is centred nearer to it; by default no closer."""
    views: Annotated[int, Meta(ge=1, le=2)] = 2
    """Crops read of a head once it is located. The first is mirrored, and the second closer."""
    finds_heads: bool = True
    """It locates heads in boxes, and follows them. Otherwise compact360 does that for it."""
    locator_share: Fraction = 0.0
    """In that case, compact360's share of the answer where the two expect the same error."""

    def squares(self, boxes: np.ndarray, poses: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The centres and sides of the crops that it reads best, for heads in these boxes."""
        return head_squares(boxes, poses, self.head_crop, self.face_crop)


class HeadPrediction(NamedTuple):
    """Lengths are in sides of the crop, and positions are from its middle."""

    rotation: Float[Array, "batch 3 3"]
    centre: Float[Array, "batch 2"]
    side: Float[Array, " batch"]
    """Of the head's box."""
    landmarks: Float[Array, "batch 68 3"]
    head_logit: Float[Array, " batch"]
    error_deg: Float[Array, " batch"]
    """The geodesic error that the network expects of itself."""
    features: Float[Array, "batch features"]
    """The backbone's, pooled."""


class CompactNet(nnx.Module):
    """Normalised crops of `image_size` to rotations and, with `read`, to all its outputs."""

    def __init__(
        self, config: CompactConfig, image_size: int, *, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        self.head_crop = config.head_crop
        self.backbone = build_backbone(
            config.backbone, stages=config.stages, dtype=dtype, rngs=rngs
        )
        # An average pool forgets where things are, so a coarse map is kept beside it.
        self.layout = Conv(self.backbone.features, _LAYOUT_WIDTH, 3, 2, dtype, rngs)
        self.layout_norm = batch_norm(_LAYOUT_WIDTH, dtype, rngs)
        cells = (-(-image_size // (2 * self.backbone.stride))) ** 2
        features = self.backbone.features + cells * _LAYOUT_WIDTH
        self.head = output_layer(features, "6d", rngs)
        small = nnx.initializers.variance_scaling(0.01, "fan_in", "normal")
        self.extras = nnx.Linear(features, 5 + config.shape_modes, kernel_init=small, rngs=rngs)
        self.shapes = nnx.Linear(config.shape_modes, 68 * 3, kernel_init=small, rngs=rngs)

    def read(
        self,
        images: Float[Array, "batch size size 3"],
        as_matrix: Callable[[Array, Output], Array] = to_matrix,
    ) -> HeadPrediction:
        maps = self.backbone.feature_maps(images)
        layout = nnx.relu(self.layout_norm(self.layout(maps))).reshape(maps.shape[0], -1)
        # Adam moves each weight at one pace, so the many cells are scaled to move no faster.
        pooled = maps.mean((1, 2), dtype=jnp.float32)
        features = jnp.concatenate([pooled, layout / 4], -1)
        rotation, extras = as_matrix(self.head(features), "6d"), self.extras(features)
        centre, side = extras[:, :2] / 4, jnp.exp(extras[:, 2] / 2) / self.head_crop

        # The landmarks are a face turned by the rotation, so their loss trains that too.
        face = reference_head() - HEAD_CENTRE
        face = face[None] + self.shapes(extras[:, 5:]).reshape(-1, 68, 3) / 10
        turned = (
            jnp.matmul(face, rotation.mT, precision="highest") * side[:, None, None] / HEAD_SIDE
        )
        origin = jnp.concatenate([centre, -turned[..., 2:].mean(1)], -1)
        error = _TYPICAL_ERROR_DEG * jnp.exp(extras[:, 4])
        return HeadPrediction(
            rotation, centre, side, turned + origin[:, None], extras[:, 3], error, pooled
        )

    def __call__(self, images: Float[Array, "batch size size 3"]) -> Float[Array, "batch 3 3"]:
        return self.read(images).rotation
