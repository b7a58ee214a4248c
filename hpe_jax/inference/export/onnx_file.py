"""A pose model as one ONNX file, checked against JAX."""

import json
import os
import tempfile
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from hpe_jax import rotations
from hpe_jax.inference.export.samples import sample_batch
from hpe_jax.io.atomic import check_outputs, write_atomically
from hpe_jax.kinds.kind import Batch
from hpe_jax.models.outputs import Output, to_matrix
from hpe_jax.weights import Model, load_model
from hpe_jax.weights.folder import find_model

# The mean angle between the file's poses and JAX's above which an export is refused.
_MOST_DEG, _MOST_INT8_DEG = 0.01, 2.0


def export_onnx(
    name: str | os.PathLike[str],
    out: str | os.PathLike[str],
    network: nnx.Module | None = None,
    *,
    int8: bool = False,
) -> float:
    """Write the model, and return the mean angle in degrees between its poses and JAX's."""
    if not (find_spec("jax2onnx") and find_spec("onnxruntime")):
        raise OSError("exporting needs an extra: pip install 'hpe-jax[export]'")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnx
    import onnxruntime

    from hpe_jax.inference.export.quantisation import quantise

    model, out = load_model(name, network), Path(out).expanduser()
    if not model.kind.gives_poses:
        raise ValueError(f"{name}: is a detector, and only pose models are exported")
    if int8 and model.config.landmarks:
        raise ValueError(f"{name}: is too small to gain from --int8")
    check_outputs([out], find_model(name).iterdir())
    batch = sample_batch(model.config)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        _simplified(_converted(model, batch), path)
        _simplified(_with_padded_pool(onnx.load(path)), path)
        if int8:
            quantise(path, batch["images"])
        graph = onnx.load(path)
    onnx.helper.set_model_props(graph, _metadata(model))
    content = graph.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (poses,) = session.run(["rotation"], batch)
    gap = float(np.degrees(rotations.geodesic_distance(poses, model.rotations(batch))).mean())
    if not gap <= (_MOST_INT8_DEG if int8 else _MOST_DEG):
        raise ValueError(
            f"{name}: its export is {gap:.2f}° from JAX on average, and was not written"
        )
    write_atomically(out, content)
    return gap


def _converted(model: Model, batch: Batch) -> Any:
    from jax2onnx import to_onnx

    config, network = model.config, model.network

    def outputs(*arrays: jax.Array) -> dict[str, jax.Array]:
        given = dict(zip(batch, arrays, strict=True))
        return config.kind.predict(network, given, _plain_matrix)

    names = list(config.kind.OUTPUTS)
    # Its own optimiser breaks residual blocks; ONNX Runtime's takes its place.
    with patch("jax2onnx.converter.conversion_api.optimize_graph"):
        return to_onnx(
            lambda *arrays: tuple(map(outputs(*arrays).get, names)),
            [jax.ShapeDtypeStruct(("batch", *a.shape[1:]), a.dtype) for a in batch.values()],
            opset=21,
            input_names=list(batch),
            output_names=names,
        )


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


def _simplified(graph: Any, path: Path) -> None:
    """Save it with constants and BatchNorm folded, in standard operators only."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])


def _with_padded_pool(graph: Any) -> Any:
    """With the ResNet's padding inside its pool, which then stays in 8 bits."""
    from onnx.helper import make_node

    nodes = graph.graph.node
    for pad, pool in pairwise(list(nodes)):
        if (pad.op_type, pool.op_type) == ("Pad", "MaxPool"):
            window: Any = {"kernel_shape": (3, 3), "strides": (2, 2), "pads": (1, 1, 1, 1)}
            pool.CopyFrom(make_node("MaxPool", pad.input[:1], pool.output, pool.name, **window))
            nodes.remove(pad)
    return graph


def _metadata(model: Model) -> dict[str, str]:
    config = model.config
    values: dict[str, Any] = {
        "convention": "head to camera; x right, y down, z away; the nose points along -z",
        "terms": [source["terms"] for source in config.training.get("data", [])],
    } | model.kind.metadata()
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in values.items()}
