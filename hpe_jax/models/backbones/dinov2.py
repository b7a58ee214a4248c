"""DINOv2's vision transformers (Oquab et al. 2023), with Hugging Face's weights."""

import re
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float

from hpe_jax.models.backbones.backbone import Backbone, kept_stages
from hpe_jax.models.product import product

_WIDTHS = {"dinov2-small": 384, "dinov2-base": 768}
_PATCH, _BLOCKS, _HEAD_WIDTH = 14, 12, 64
# The patches along a side of the pictures that it was trained on.
_GRID = 37
_INITIALIZER = nnx.initializers.normal(0.02)
_RENAMED = {
    r"embeddings\.cls_token": "class_token",
    r"embeddings\.position_embeddings": "positions",
    r"embeddings\.patch_embeddings\.projection": "patches",
    r"^layernorm": "norm",
    r"encoder\.layer": "blocks",
    r"attention\.attention\.|mlp\.|\.lambda1": "",
    r"attention\.output\.dense": "output",
}

Tokens = Float[Array, "batch tokens width"]


class Dense(nnx.Module):
    def __init__(self, inputs: int, outputs: int, dtype: Dtype, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(_INITIALIZER(rngs.params(), (inputs, outputs), jnp.float32))
        self.bias, self.dtype = nnx.Param(jnp.zeros(outputs, jnp.float32)), dtype

    def __call__(self, x: Array) -> Array:
        return product(x, self.kernel[...], self.dtype) + self.bias[...]


class Block(nnx.Module):
    """`x + λ1·attention(norm(x))`, and then `x + λ2·mlp(norm(x))`."""

    def __init__(self, width: int, dtype: Dtype, rngs: nnx.Rngs) -> None:
        self.norm1, self.norm2 = (nnx.LayerNorm(width, rngs=rngs) for _ in range(2))
        self.query, self.key, self.value, self.output = (
            Dense(width, width, dtype, rngs) for _ in range(4)
        )
        self.fc1 = Dense(width, 4 * width, dtype, rngs)
        self.fc2 = Dense(4 * width, width, dtype, rngs)
        self.layer_scale1, self.layer_scale2 = (
            nnx.Param(jnp.ones(width, jnp.float32)) for _ in range(2)
        )

    def __call__(self, x: Tokens) -> Tokens:
        x += self.layer_scale1[...] * self._attention(self.norm1(x))
        hidden = self.fc1(self.norm2(x))
        gelu = hidden * (1 + jax.lax.erf(hidden * 0.5**0.5)) / 2
        return x + self.layer_scale2[...] * self.fc2(gelu)

    def _attention(self, x: Tokens) -> Tokens:
        heads = (*x.shape[:2], x.shape[2] // _HEAD_WIDTH, _HEAD_WIDTH)
        q, k, v = (
            layer(x).reshape(heads).swapaxes(1, 2) for layer in (self.query, self.key, self.value)
        )
        attended = nnx.softmax(q @ k.mT / _HEAD_WIDTH**0.5) @ v
        return self.output(attended.swapaxes(1, 2).reshape(x.shape))


class DINOv2(Backbone):
    """For pictures whose sides 14 divides. Its `stages` are its twelve blocks."""

    stride = _PATCH

    def __init__(
        self, name: str, *, stages: int | None = None, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        self.name, self.features = name, (width := _WIDTHS[name])
        self.stages = tuple(f"blocks.{n}" for n in range(kept_stages(name, stages, _BLOCKS)))
        self.patches = Dense(3 * _PATCH**2, width, dtype, rngs)
        self.class_token, self.positions = (
            nnx.Param(_INITIALIZER(rngs.params(), (1, tokens, width), jnp.float32))
            for tokens in (1, 1 + _GRID**2)
        )
        self.blocks = nnx.List([Block(width, dtype, rngs) for _ in self.stages])
        self.norm = nnx.LayerNorm(width, rngs=rngs)

    def feature_maps(
        self, images: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch rows columns features"]:
        count, height, width, _ = images.shape
        if height % _PATCH or width % _PATCH:
            raise ValueError(f"{self.name} needs an image size that 14 divides, got {height}")
        rows, columns = height // _PATCH, width // _PATCH
        patches = images.reshape(count, rows, _PATCH, columns, 3 * _PATCH).swapaxes(2, 3)
        x = self.patches(patches.reshape(count, rows * columns, 3 * _PATCH**2))
        positions = self.positions[0]
        x += np.kron(_bicubic(rows), _bicubic(columns)) @ positions[1:]
        first = jnp.broadcast_to(self.class_token[...] + positions[0], (count, 1, self.features))
        x = jnp.concatenate([first, x], 1)
        for block in self.blocks:
            x = block(x)
        return self.norm(x[:, 1:]).reshape(count, rows, columns, self.features)

    def own_tensors(self, checkpoint: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        unused = (*(f"blocks.{n}." for n in range(len(self.blocks), _BLOCKS)), "embeddings.mask")
        tensors = {}
        for name, tensor in checkpoint.items():
            for old, new in _RENAMED.items():
                name = re.sub(old, new, name)
            if not name.startswith(unused):
                tensors[name] = tensor.reshape(-1, tensor.shape[3]) if tensor.ndim == 4 else tensor
        return tensors


def _bicubic(cells: int) -> np.ndarray:
    """(cells, 37) weights that resample a row of position embeddings, as PyTorch's bicubic does."""
    places = (np.arange(cells) + 0.5) * _GRID / cells - 0.5
    taps = np.floor(places).astype(int)[:, None] + np.arange(-1, 3)
    gap = np.abs(taps - places[:, None])
    near, far = np.polyval([1.25, -2.25, 0, 1], gap), np.polyval([-0.75, 3.75, -6, 3], gap)
    picked = np.eye(_GRID)[taps.clip(0, _GRID - 1)]
    return np.einsum("ct,ctg->cg", np.where(gap <= 1, near, far), picked).astype(np.float32)
