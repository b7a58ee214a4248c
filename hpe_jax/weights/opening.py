"""Opening a model for prediction, in the runtime that suits it."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from hpe_jax.weights.names import BUNDLED, is_bundled
from hpe_jax.weights.onnx_model import GRAPH, OnnxModel
from hpe_jax.weights.predictor import Predictor

if TYPE_CHECKING:
    from flax import nnx

_bundled = cache(OnnxModel.of_folder)


def open_model(name: str | os.PathLike[str], network: "nnx.Module | None" = None) -> Predictor:
    """What `load_model` opens, or an exported file."""
    if network is not None or not runs_in_onnx(name):
        from hpe_jax.weights.folder import load_model

        return load_model(name, network)
    if _is_exported(name):
        return OnnxModel.of_file(Path(name).expanduser())
    return _bundled(BUNDLED / str(name).lower())


def runs_in_onnx(name: str | os.PathLike[str]) -> bool:
    """An exported file does, and so does a bundled graph unless JAX has an accelerator's plugin."""
    has_graph = is_bundled(name) and (BUNDLED / str(name).lower() / GRAPH).is_file()
    return _is_exported(name) or (has_graph and not has_accelerator_plugin())


def has_accelerator_plugin() -> bool:
    """Whether JAX is installed for a GPU or a TPU, which is told without importing it."""
    return any(map(find_spec, ("jax_plugins", "libtpu")))


def _is_exported(name: str | os.PathLike[str]) -> bool:
    return Path(name).suffix.lower() == ".onnx"
