"""MobileNetV4-Conv-Small (Qin et al. 2024), with timm's weights."""

from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float

from hpe_jax.models.backbones.backbone import Backbone, kept_stages
from hpe_jax.models.convolution import ConvNorm


class _Plain(NamedTuple):
    outputs: int
    size: int
    stride: int = 1


class _Inverted(NamedTuple):
    outputs: int
    expansion: int
    start: int
    middle: int
    """The sizes of the two depthwise convolutions; at 0 there is none."""
    stride: int = 1


_STEM_WIDTH = 32
_STAGES: tuple[list[_Plain | _Inverted], ...] = (
    [_Plain(32, 3, stride=2), _Plain(32, 1)],
    [_Plain(96, 3, stride=2), _Plain(64, 1)],
    [_Inverted(96, 3, 5, 5, stride=2), *[_Inverted(96, 2, 0, 3)] * 4, _Inverted(96, 4, 3, 0)],
    [
        _Inverted(128, 6, 3, 3, stride=2),
        _Inverted(128, 4, 5, 5),
        _Inverted(128, 4, 0, 5),
        _Inverted(128, 3, 0, 5),
        *[_Inverted(128, 4, 0, 3)] * 2,
    ],
    [_Plain(960, 1)],
)


class ConvBlock(ConvNorm):
    """A convolution, BatchNorm and ReLU."""

    def __call__(self, x: Array) -> Array:
        return nnx.relu(super().__call__(x))


class InvertedBottleneck(nnx.Module):
    """Depthwise, expand, depthwise and project, with a shortcut where the shape stays."""

    def __init__(self, inputs: int, plan: _Inverted, dtype: Dtype, rngs: nnx.Rngs) -> None:
        outputs, expansion, start, middle, stride = plan
        wide = inputs * expansion
        linear, rectified = (partial(c, dtype=dtype, rngs=rngs) for c in (ConvNorm, ConvBlock))
        self.dw_start = linear(inputs, inputs, start, groups=inputs) if start else nnx.identity
        self.pw_exp = rectified(inputs, wide)
        self.dw_mid = rectified(wide, wide, middle, stride, wide) if middle else nnx.identity
        self.pw_proj = linear(wide, outputs)
        self.has_shortcut = stride == 1 and inputs == outputs

    def __call__(self, x: Array) -> Array:
        y = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + y if self.has_shortcut else y


class MobileNetV4(Backbone):
    """Its five `stages` end in 960 features. The classifier's hidden layer is left out."""

    def __init__(
        self, name: str, *, stages: int | None = None, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        kept = _STAGES[: kept_stages(name, stages, len(_STAGES))]
        self.name, self.features, self.stride = name, _STEM_WIDTH, 2
        self.stages = tuple(f"blocks.{n}" for n in range(len(kept)))
        self.stem = ConvBlock(3, _STEM_WIDTH, 3, 2, dtype=dtype, rngs=rngs)

        def block(plan: _Plain | _Inverted) -> nnx.Module:
            inputs, self.features = self.features, plan.outputs
            self.stride *= plan.stride
            if isinstance(plan, _Plain):
                return ConvBlock(inputs, *plan, dtype=dtype, rngs=rngs)
            return InvertedBottleneck(inputs, plan, dtype, rngs)

        self.blocks = nnx.List([nnx.List([block(plan) for plan in stage]) for stage in kept])

    def feature_maps(
        self, images: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch rows columns features"]:
        x = self.stem(images)
        for block in chain(*self.blocks):
            x = block(x)
        return x

    def own_tensors(self, checkpoint: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        later = (f"blocks.{n}." for n in range(len(self.stages), len(_STAGES)))
        unused = ("conv_head.", "norm_head.", "classifier.", *later)
        return {
            _own_name(name): tensor
            for name, tensor in checkpoint.items()
            if not name.startswith(unused)
        }


def _own_name(name: str) -> str:
    name = f"stem.{name}" if name.startswith(("conv_stem.", "bn1.")) else name
    return name.replace(".conv_stem.", ".conv.").replace(".bn1.", ".bn.")
