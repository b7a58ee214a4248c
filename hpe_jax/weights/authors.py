"""Importing the checkpoints that the authors of 6DRepNet and 6DRepNet360 released."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from hpe_jax.geometry.crop import PUBLISHED_CROP
from hpe_jax.kinds.picture_input import PictureInput
from hpe_jax.models import SixDRepNetConfig
from hpe_jax.models.backbones import BackboneName
from hpe_jax.weights.config import ModelConfig
from hpe_jax.weights.model import Model
from hpe_jax.weights.tensors import check_match, tensors_of
from hpe_jax.weights.torch_files import read_state
from hpe_jax.weights.torch_names import from_torch


def import_checkpoint(path: Path) -> Model:
    """The RepVGG or ResNet-50 in `path`, with the authors' convention and test transform."""
    state = from_torch(read_state(path))
    config = ModelConfig(
        SixDRepNetConfig(_backbone_of(state), inverse_y_up=True),
        PictureInput().with_crop(PUBLISHED_CROP),
        training={"imported_from": path.name, "terms": "those of its authors and of their data"},
    )
    abstract: Any = config.abstract()
    head = {name: state.pop(name) for name in list(state) if name.startswith("linear_reg.")}
    tensors = {f"backbone.{name}": t for name, t in abstract.backbone.own_tensors(state).items()}
    tensors |= {name.replace("linear_reg", "head"): tensor for name, tensor in head.items()}
    check_match(tensors, tensors_of(abstract), path)
    return Model(config, abstract, jax.device_put(tensors))


def _backbone_of(state: dict[str, np.ndarray]) -> BackboneName:
    if "layer0.rbr_reparam.kernel" in state:
        return "repvgg-b1g2-deploy"
    return "repvgg-b1g2" if "layer0.rbr_dense.conv.kernel" in state else "resnet50"
