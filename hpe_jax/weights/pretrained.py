"""Pretrained weights for the backbones, from safetensors files or PyTorch's."""

import os
from pathlib import Path
from typing import Any

import jax

from hpe_jax.io.cache import readable
from hpe_jax.models.backbones import BACKBONES, Backbone
from hpe_jax.weights.tensors import check_match, read_tensors, tensors_of, with_tensors
from hpe_jax.weights.torch_files import read_state
from hpe_jax.weights.torch_names import from_torch


def load_pretrained(backbone: Backbone, path: str | os.PathLike[str] | None = None) -> Any:
    """A copy of `backbone` with the weights in `path`, by default its makers'.

    Every tensor must match one of the network, and the other way round, except those of the
    classifier and of the stages that the network leaves out.
    """
    path = download(backbone.name) if path is None else readable(path)
    read = read_state if path.suffix.lower() in (".pth", ".pt") else read_tensors
    tensors = backbone.own_tensors(from_torch(read(path)))
    check_match(tensors, wanted := tensors_of(backbone), path)
    # Weights that were saved at half precision are not trained at it.
    tensors = {name: tensor.astype(wanted[name].dtype) for name, tensor in tensors.items()}
    return with_tensors(backbone, jax.device_put(tensors))


def download(name: str) -> Path:
    """The weights file of a backbone, from Hugging Face or its cache."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, file = BACKBONES[name].repository, "model.safetensors"
    if repository is None:
        raise ValueError(
            f"{name}: has no weights to download; pass its makers' file as --pretrained FILE, "
            "or --pretrained none to start from random weights"
        )
    # A cached file is used without asking the hub, so that compute nodes need no network.
    if isinstance(cached := try_to_load_from_cache(repository, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # The kinds depend on the hub's HTTP client.
        raise OSError(
            f"{repository}: cannot download {file} from Hugging Face ({type(error).__name__}); "
            "pass --pretrained FILE, or --pretrained none to start from random weights"
        ) from error
