"""From PyTorch's tensor names and axis orders to Flax's."""

from collections.abc import Mapping

import numpy as np

_LEAVES = {"bias": "bias", "running_mean": "mean", "running_var": "var"}
# By number of axes: BatchNorm, dense (out, in) and convolution (out, in, height, width).
_WEIGHTS = {1: ("scale", (0,)), 2: ("kernel", (1, 0)), 4: ("kernel", (2, 3, 1, 0))}


def from_torch(state: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rename and transpose a state dict. A name that is not known is kept, to be refused later."""
    tensors = {}
    for name, tensor in state.items():
        layer, _, leaf = name.rpartition(".")
        if leaf == "num_batches_tracked":
            continue
        if leaf == "weight" and tensor.ndim in _WEIGHTS:
            leaf, axes = _WEIGHTS[tensor.ndim]
            tensor = tensor.transpose(axes)
        tensors[f"{layer}.{_LEAVES.get(leaf, leaf)}" if layer else name] = tensor.astype(np.float32)
    return tensors
