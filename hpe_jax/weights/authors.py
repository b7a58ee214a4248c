"""Importing the ResNet checkpoints that 6DRepNet360's authors released."""

import pickle
from pathlib import Path

import jax
import numpy as np

from hpe_jax.geometry.crop import PUBLISHED_CROP
from hpe_jax.kinds.picture_input import PictureInput
from hpe_jax.models import SixDRepNetConfig
from hpe_jax.weights.config import ModelConfig
from hpe_jax.weights.model import Model
from hpe_jax.weights.tensors import check_match, tensors_of
from hpe_jax.weights.torch_names import from_torch


def import_checkpoint(path: Path) -> Model:
    """The ResNet-50 in `path` as a model with the authors' convention and test transform."""
    config = ModelConfig(
        SixDRepNetConfig("resnet50", inverse_y_up=True),
        PictureInput().with_crop(PUBLISHED_CROP),
        training={"imported_from": path.name, "terms": "those of its authors and of their data"},
    )
    tensors = {}
    for name, tensor in from_torch(_read_state(path)).items():
        layer, _, rest = name.partition(".")
        tensors[f"head.{rest}" if layer == "linear_reg" else f"backbone.{name}"] = tensor
    abstract = config.abstract()
    check_match(tensors, tensors_of(abstract), path)
    return Model(config, abstract, jax.device_put(tensors))


def _read_state(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such checkpoint")
    try:
        import torch
    except ImportError:
        raise OSError(
            f"{path}: reading it needs PyTorch; install hpe-jax's extra 'import'"
        ) from None
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError):
        raise ValueError(
            f"{path}: not a whole PyTorch checkpoint that holds only weights"
        ) from None
    # A training snapshot wraps the weights, and DataParallel prefixes their names.
    if isinstance(state, dict):
        state = state.get("model_state_dict", state.get("state_dict", state))
    if not isinstance(state, dict) or not all(map(torch.is_tensor, state.values())):
        raise ValueError(f"{path}: holds no state dict")
    return {name.removeprefix("module."): t.detach().float().numpy() for name, t in state.items()}
