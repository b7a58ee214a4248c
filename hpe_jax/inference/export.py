"""A pose model as one ONNX file, checked against JAX."""

import json
import logging
import os
import tempfile
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jax
import numpy as np

from hpe_jax import rotations
from hpe_jax.inference.samples import sample_batch
from hpe_jax.io.atomic import check_outputs, write_atomically
from hpe_jax.models.outputs import to_matrix
from hpe_jax.weights import Model, load_model
from hpe_jax.weights.config import Batch
from hpe_jax.weights.folder import find_model

# The mean angle between the file's poses and JAX's above which an export is refused.
_MOST_DEG, _MOST_INT8_DEG = 0.01, 2.0


def export_onnx(
    name: str | os.PathLike[str], out: str | os.PathLike[str], *, int8: bool = False
) -> float:
    """Write the model, and return the mean angle in degrees between its poses and JAX's."""
    if not (find_spec("jax2onnx") and find_spec("onnxruntime")):
        raise OSError("exporting needs an extra: pip install 'hpe-jax[export]'")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnx
    import onnxruntime

    model, out = load_model(name), Path(out).expanduser()
    if model.config.is_detector:
        raise ValueError(f"{name}: is a detector, and only pose models are exported")
    if int8 and model.config.landmarks:
        raise ValueError(f"{name}: is too small to gain from --int8")
    check_outputs([out], find_model(name).iterdir())
    batch = sample_batch(model.config)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for graph in (lambda: _converted(model, batch), lambda: onnx.load(path)):
            _simplified(graph(), path)
        if int8:
            _quantise(path, batch["images"])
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
        if not config.head_crop:
            return {"rotation": to_matrix(config.regress(network, given))}
        reading = network.read(*config.inputs(given))._asdict()
        return reading | {"score": jax.nn.sigmoid(reading.pop("head_logit"))}

    names = sorted(jax.eval_shape(outputs, *batch.values()), key=lambda name: name != "rotation")
    # Its own optimiser breaks residual blocks; ONNX Runtime's takes its place.
    with patch("jax2onnx.converter.conversion_api.optimize_graph"):
        return to_onnx(
            lambda *arrays: tuple(map(outputs(*arrays).get, names)),
            [jax.ShapeDtypeStruct(("batch", *a.shape[1:]), a.dtype) for a in batch.values()],
            opset=21,
            input_names=list(batch),
            output_names=names,
        )


def _simplified(graph: Any, path: Path) -> None:
    """Save it with constants and BatchNorm folded, in standard operators only."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])


def _quantise(path: Path, images: np.ndarray) -> None:
    """Make the backbone's arithmetic 8-bit, with ranges that are measured on `images`."""
    import onnx
    from onnxruntime import quantization

    class Batches(quantization.CalibrationDataReader):
        rows = iter(np.array_split(images, 8))

        def get_next(self) -> Batch | None:
            return next(({"images": part} for part in self.rows), None)

    nodes = list(onnx.load(path).graph.node)
    convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    backbone = nodes[convolutions[0] : convolutions[-1] + 2]
    logging.disable(logging.WARNING)
    try:
        quantization.quantize_static(
            path,
            path,
            Batches(),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool", "Pad"],
            nodes_to_quantize=[node.name for node in backbone],
        )
    finally:
        logging.disable(logging.NOTSET)


def _metadata(model: Model) -> dict[str, str]:
    config = model.config
    values: dict[str, Any] = {
        "convention": "head to camera; x right, y down, z away; the nose points along -z",
        "terms": [source["terms"] for source in config.training.get("data", [])],
    }
    if config.picture:
        rule = asdict(config.picture.crop_rule)
        values |= {"image_size": model.image_size, **{f"crop_{key}": rule[key] for key in rule}}
    if config.head_crop:
        values["head_crop"] = config.head_crop
    if config.landmarks:
        values["layout"] = config.landmarks.layout.name
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in values.items()}
