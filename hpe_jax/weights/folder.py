"""The model folder: `config.json` and `weights.safetensors`. Nothing is pickled."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax import nnx

from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.io.atomic import write_atomically, write_json
from hpe_jax.io.cache import readable
from hpe_jax.io.forks import check_not_forked
from hpe_jax.io.settings import convert, read_versioned
from hpe_jax.io.urls import as_path, is_file, is_folder, spelt
from hpe_jax.io.working_copy import WorkingCopy
from hpe_jax.kinds import KINDS, architecture_of
from hpe_jax.kinds.picture_input import PictureInput
from hpe_jax.weights.config import ModelConfig
from hpe_jax.weights.model import Model
from hpe_jax.weights.names import BUNDLED, bundled_names, is_bundled
from hpe_jax.weights.tensors import check_match, read_tensors

FORMAT_VERSION = 2
RUN_MODEL, RUN_LOG = "model", "metrics.jsonl"
"""The model folder and the log within a run folder."""


def save_model(model: Model, folder: str | os.PathLike[str]) -> None:
    """Write a model folder. The config goes last: a folder without it is not a model."""
    config = model.config
    tensors = {name: np.array(tensor, order="C") for name, tensor in model.tensors.items()}
    header = {"format_version": FORMAT_VERSION, "architecture": architecture_of(config.network)}
    with WorkingCopy(folder, ()) as copy:
        write_atomically(copy.path / "weights.safetensors", safetensors.numpy.save(tensors))
        write_json(copy.path / "config.json", header | asdict(config))
        copy.send(last=["config.json"])


def load_model(name: str | os.PathLike[str], network: nnx.Module | None = None) -> Model:
    """Open a bundled model, or a model or run folder. A user's own architecture needs `network`."""
    check_not_forked()
    folder = find_model(name)
    config, path = load_config(folder), folder / "weights.safetensors"
    model, tensors = Model(config, network), read_tensors(path)
    check_match(tensors, model.tensors, path)
    # Bundled weights are stored at half precision.
    whole = {name: tensor.astype(model.tensors[name].dtype) for name, tensor in tensors.items()}
    return model.holding(jax.device_put(whole))


def load_config(name: str | os.PathLike[str]) -> ModelConfig:
    path = find_model(name) / "config.json"
    stored: dict[str, Any] = read_versioned(path, FORMAT_VERSION)
    if str(stored.get("architecture")) not in KINDS:
        raise ValueError(f"{path}: unknown architecture {stored.get('architecture')!r}")
    return ModelConfig(
        convert(stored.get("network"), KINDS[stored["architecture"]].Settings, path),
        stored.get("picture") and convert(stored["picture"], PictureInput, path),
        stored.get("landmarks") and convert(stored["landmarks"], LandmarkInput, path),
        convert(stored.get("training", {}), dict[str, Any], path),
    )


def find_model(name: str | os.PathLike[str]) -> Path:
    """The model folder that `name` stands for. A bundled name wins; write `./name` for a folder."""
    if is_bundled(name):
        return BUNDLED / str(name).lower()
    path = as_path(name)
    for folder in (path / RUN_MODEL, path):
        if is_file(folder / "config.json"):
            return readable(folder)
    if is_file(path) or is_folder(path):
        raise ValueError(
            f"{spelt(path)}: not a model folder, or a run that has not saved a model yet"
        )
    raise FileNotFoundError(
        f"{spelt(path)}: no such folder, and not one of {', '.join(bundled_names())}"
    )
