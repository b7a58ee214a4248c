"""The backbones, by name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

import jax.numpy as jnp
from flax import nnx
from flax.typing import Dtype

from hpe_jax.models.backbones.backbone import Backbone
from hpe_jax.models.backbones.dinov2 import DINOv2
from hpe_jax.models.backbones.mobilenetv4 import MobileNetV4
from hpe_jax.models.backbones.repvgg import RepVGG
from hpe_jax.models.backbones.resnet import ResNet


class Row(NamedTuple):
    module: Callable[..., Backbone]
    repository: str | None
    """Where Hugging Face has its pretrained `model.safetensors`, if it does."""


BACKBONES = {
    "resnet18": Row(ResNet, "timm/resnet18.a1_in1k"),
    "resnet18-blur": Row(ResNet, "timm/resnet18.a1_in1k"),
    "resnet34": Row(ResNet, "timm/resnet34.a1_in1k"),
    "resnet50": Row(ResNet, "timm/resnet50.a1_in1k"),
    "dinov2-small": Row(DINOv2, "facebook/dinov2-small"),
    "dinov2-base": Row(DINOv2, "facebook/dinov2-base"),
    "mobilenetv4-small": Row(MobileNetV4, "timm/mobilenetv4_conv_small.e2400_r224_in1k"),
    "repvgg-b1g2": Row(RepVGG, None),
    "repvgg-b1g2-deploy": Row(RepVGG, None),
}
if TYPE_CHECKING:
    BackboneName = str
else:
    BackboneName = Literal[*BACKBONES]


def build_backbone(
    name: str, *, stages: int | None = None, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
) -> Backbone:
    """With random weights, computing in `dtype`, and with only its first `stages` if given."""
    return BACKBONES[name].module(name, stages=stages, dtype=dtype, rngs=rngs)
