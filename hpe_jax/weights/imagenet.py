"""ImageNet weights for the ResNets, from timm's safetensors files, without PyTorch."""

import os
from pathlib import Path

import jax

from hpe_jax.models.resnet import ResNet
from hpe_jax.weights.tensors import check_match, read_tensors, tensors_of, with_tensors
from hpe_jax.weights.torch_names import from_torch


def load_imagenet(resnet: ResNet, path: str | os.PathLike[str] | None = None) -> ResNet:
    """A copy of `resnet` with the weights in `path`, by default `timm/<name>.a1_in1k`'s.

    Every tensor must match one of the network, and the other way round, except those of the
    classifier and of the stages that the network leaves out.
    """
    path = download(resnet.name) if path is None else Path(path).expanduser()
    unused = ("fc.", *(f"layer{stage + 1}." for stage in range(resnet.stages, 4)))
    state = {name: t for name, t in read_tensors(path).items() if not name.startswith(unused)}
    tensors = from_torch(state)
    check_match(tensors, tensors_of(resnet), path)
    return with_tensors(resnet, jax.device_put(tensors))


def download(name: str) -> Path:
    """The weights file of a backbone, from Hugging Face or its cache."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, file = f"timm/{name}.a1_in1k", "model.safetensors"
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
