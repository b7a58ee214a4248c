"""An ONNX file's backbone in 8 bits.

ONNX Runtime does the quantising. Convolutions are prepared for it, which keeps poses a quarter to a
half nearer to the float model's.
"""

import logging
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper
from onnx.helper import make_node
from onnxruntime import quantization

from hpe_jax.weights.onnx_model import open_session

# These give the same result whether a channel is scaled before or after them.
_SCALABLE = ("Relu", "Add", "MaxPool")
# Processors without VNNI add pairs of products in 16 bits, which larger weights would overflow.
_LEVELS = 64


def quantise(path: Path, images: np.ndarray) -> None:
    """Rewrite the file. Ranges are measured on `images`, or in a transformer as it runs."""

    class Batches(quantization.CalibrationDataReader):
        parts = iter(np.array_split(images, 8))

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(({"images": part} for part in self.parts), None)

    model = _with_padded_pool(onnx.load(path))
    convolutions = [i for i, node in enumerate(model.graph.node) if node.op_type == "Conv"]
    logging.disable(logging.WARNING)
    try:
        if len(convolutions) < 2:
            quantization.quantize_dynamic(
                model, path, ["MatMul"], per_channel=True, reduce_range=True
            )
            return
        backbone = model.graph.node[convolutions[0] : convolutions[-1] + 1]
        _even_out_channels(model, backbone, images[::4])
        _round_kernels(model, backbone, images)
        quantization.quantize_static(
            model,
            path,
            Batches(),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            op_types_to_quantize=["Conv", *_SCALABLE],
            nodes_to_quantize=[node.name for node in backbone],
        )
    finally:
        logging.disable(logging.NOTSET)


def _with_padded_pool(model: Any) -> Any:
    """With the ResNet's padding inside its pool, which then stays in 8 bits."""
    nodes = model.graph.node
    for pad, pool in pairwise(list(nodes)):
        if (pad.op_type, pool.op_type) == ("Pad", "MaxPool"):
            window: Any = {"kernel_shape": (3, 3), "strides": (2, 2), "pads": (1, 1, 1, 1)}
            pool.CopyFrom(make_node("MaxPool", pad.input[:1], pool.output, pool.name, **window))
            nodes.remove(pad)
    return model


def _even_out_channels(model: Any, backbone: list[Any], images: np.ndarray) -> None:
    """Scale channels down where they are made and up where they are read, or the other way round.

    All channels of a tensor share 256 levels, and ImageNet's differ in size many times over.
    """
    # Tensors that only `_SCALABLE` nodes lie between must be scaled together.
    family = {node.output[0]: {node.output[0]} for node in backbone}
    for node in backbone:
        if _is_scalable(node):
            tensors = (*node.input[: 1 + (node.op_type == "Add")], *node.output)
            joined = set().union(*(family[name] for name in tensors))
            family |= dict.fromkeys(joined, joined)
    readers = defaultdict(list)
    for node in model.graph.node:
        for name in node.input:
            readers[name].append(node)

    ranges = {k: np.abs(v).max((0, 2, 3)) for k, v in _values(model, list(family), images).items()}
    weights = {t.name: numpy_helper.to_array(t).copy() for t in model.graph.initializer}
    for names in sorted({tuple(sorted(names)) for names in family.values()}):
        reading = [n for name in names for n in readers[name]]
        reading = [node for node in reading if not (_is_scalable(node) and node.output[0] in names)]
        making = [node for node in backbone if node.output[0] in names and not _is_scalable(node)]
        is_closed = all(map(_is_dense, reading)) and all(node.op_type == "Conv" for node in making)
        if not (reading and is_closed):
            continue
        size = np.max([ranges[node.input[0]] for node in reading], 0)
        kernels = [np.abs(weights[node.input[1]]) for node in reading]
        weight = np.max(
            [(k / (k.max((1, 2, 3), keepdims=True) + 1e-20)).max((0, 2, 3)) for k in kernels], 0
        )
        scale = np.sqrt((size + 1e-2 * size.max()) / (weight + 1e-2))
        for node in reading:
            weights[node.input[1]] *= scale[:, None, None]
        for node in making:
            weights[node.input[1]] /= scale[:, None, None, None]
            weights[node.input[2]] /= scale
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))


def _round_kernels(model: Any, backbone: list[Any], images: np.ndarray) -> None:
    """Round weights in turn, each making up for the errors so far (GPTQ, Frantar et al. 2023).

    Neighbouring pixels are alike, so plain rounding spoils filters whose weights must cancel.
    """
    convolutions = list(filter(_is_dense, backbone))
    inputs = _values(model, list({node.input[0] for node in convolutions}), images)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in convolutions:
        kernel = numpy_helper.to_array(tensors[node.input[1]])
        windows = sliding_window_view(inputs[node.input[0]], kernel.shape[2:], (2, 3))
        stride = 1 + windows.shape[2] // 16
        seen = np.moveaxis(windows[:, :, ::stride, ::stride], 1, 3).reshape(-1, kernel[0].size)
        moments = (seen.T @ seen).astype(float)
        moments += np.eye(len(moments)) * (1e-2 * moments.diagonal().mean() + 1e-9)
        shares = np.linalg.cholesky(moments[::-1, ::-1])[::-1, ::-1]
        shares = np.ascontiguousarray((shares / shares.diagonal()).T, np.float32)
        step = np.abs(kernel).max((1, 2, 3)) / _LEVELS + 1e-30
        wanted = kernel.reshape(len(kernel), -1).T / step
        errors = np.zeros_like(wanted)
        for index, row in enumerate(wanted):
            level = (row + shares[index, :index] @ errors[:index]).round().clip(-_LEVELS, _LEVELS)
            # The largest weight stays, since the step is worked out from it again.
            errors[index] = row - np.where(np.abs(row) > _LEVELS - 1e-3, row, level)
        rounded = ((wanted - errors) * step).T.reshape(kernel.shape)
        tensors[node.input[1]].CopyFrom(numpy_helper.from_array(rounded, node.input[1]))


def _is_dense(node: Any) -> bool:
    """A convolution in which every channel meets every other."""
    return node.op_type == "Conv" and all(a.i == 1 for a in node.attribute if a.name == "group")


def _is_scalable(node: Any) -> bool:
    # The only grouped convolution without a bias is a blur, which has a group for each channel.
    is_blur = node.op_type == "Conv" and not _is_dense(node) and len(node.input) == 2
    return is_blur or node.op_type in _SCALABLE


def _values(model: Any, names: list[str], images: np.ndarray) -> dict[str, np.ndarray]:
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    probe.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    session = open_session(probe.SerializeToString())
    return dict(zip(names, session.run(names, {"images": images}), strict=True))
