"""Trained models: their folder format, and weights from elsewhere."""

from typing import TYPE_CHECKING

from hpe_jax.lazy import on_first_use

if TYPE_CHECKING:
    from hpe_jax.kinds.picture_input import PictureInput
    from hpe_jax.weights.config import ModelConfig
    from hpe_jax.weights.folder import load_model, save_model
    from hpe_jax.weights.model import Model
    from hpe_jax.weights.pretrained import load_pretrained
else:
    __getattr__ = on_first_use(__name__, "folder", "pretrained")

__all__ = ["Model", "ModelConfig", "PictureInput", "load_model", "load_pretrained", "save_model"]
