"""Trained models: their folder format, and weights from elsewhere."""

from hpe_jax.weights.config import ModelConfig, PictureInput
from hpe_jax.weights.folder import load_model, save_model
from hpe_jax.weights.imagenet import load_imagenet
from hpe_jax.weights.model import Model

__all__ = ["Model", "ModelConfig", "PictureInput", "load_imagenet", "load_model", "save_model"]
