"""A model's network as an ONNX graph, which names its weights and does not hold them."""

import json
from dataclasses import asdict
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax2onnx import to_onnx

from hpe_jax.inference.export.samples import sample_batch
from hpe_jax.models.outputs import Output, to_matrix
from hpe_jax.weights import Model


def graph_of(model: Model) -> Any:
    """It takes a batch of any size, and for a detector pictures of any sides that 16 divides."""
    shapes: dict[str, Any] = {
        name: jax.ShapeDtypeStruct(("batch", *array.shape[1:]), array.dtype)
        for name, array in sample_batch(model.usage).items()
    }
    if model.usage.role == "detector":
        shapes["images"] = jax.ShapeDtypeStruct(("batch", "16*rows", "16*columns", 3), np.uint8)
    weights = {name: jax.ShapeDtypeStruct(t.shape, t.dtype) for name, t in model.tensors.items()}
    inputs = shapes | weights

    def outputs(*arrays: jax.Array) -> tuple[jax.Array, ...]:
        given = dict(zip(inputs, arrays, strict=True))
        network = model.holding({name: given[name] for name in weights}).network
        prediction = model.kind.predict(network, given, _plain_matrix)
        return tuple(prediction[name] for name in model.kind.OUTPUTS)

    proto = to_onnx(
        outputs,
        list(inputs.values()),
        opset=21,
        input_names=list(inputs),
        output_names=list(model.kind.OUTPUTS),
        normalization_mode="prefer_native",
    )
    # Its optimiser moves residual blocks to another layout, and leaves their old shapes written.
    del proto.graph.value_info[:]
    for value in proto.graph.input[len(shapes) :]:
        tensor = proto.graph.initializer.add(
            name=value.name,
            dims=weights[value.name].shape,
            data_type=value.type.tensor_type.elem_type,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        tensor.external_data.add(key="location", value="weights.safetensors")
    del proto.graph.input[len(shapes) :]
    onnx.helper.set_model_props(proto, _metadata(model))
    return proto


def _plain_matrix(output: jax.Array, representation: Output) -> jax.Array:
    """`to_matrix` without an SVD, which ONNX lacks, or the 6D guards, which take it 250 steps."""

    def unit(x: jax.Array, axes: tuple[int, ...] = (1,)) -> jax.Array:
        return x / jnp.sqrt((x * x).sum(axes, keepdims=True))

    def cross(a: jax.Array, b: jax.Array) -> jax.Array:
        one, two = np.eye(3, dtype=np.float32)[[[1, 2, 0], [2, 0, 1]]].mT
        return (a @ one) * (b @ two) - (a @ two) * (b @ one)

    if representation == "6d":
        b1, a2 = unit(output[:, :3]), output[:, 3:]
        b2 = unit(a2 - (a2 * b1).sum(1, keepdims=True) * b1)
        return jnp.stack([b1, b2, cross(b1, b2)], -1)
    if representation == "9d":
        # Adding the cofactors keeps the singular vectors, and evens out the singular values.
        m = unit(output).reshape(-1, 3, 3)
        for _ in range(24):
            m = unit(m + cross(jnp.roll(m, -1, 1), jnp.roll(m, -2, 1)), (1, 2))
        return 3**0.5 * m
    return to_matrix(output, representation)


def _metadata(model: Model) -> dict[str, str]:
    values: dict[str, Any] = {
        "convention": "head to camera; x right, y down, z away; the nose points along -z",
        "terms": [source["terms"] for source in model.config.training.get("data", [])],
        "usage": asdict(model.usage),
    } | model.kind.metadata()
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in values.items()}
