"""A model as one ONNX file, checked against JAX."""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from hpe_jax import rotations
from hpe_jax.inference.export.samples import sample_batch
from hpe_jax.io.atomic import check_outputs, write_atomically
from hpe_jax.weights import Model, load_model
from hpe_jax.weights.folder import find_model
from hpe_jax.weights.onnx_model import OnnxModel, onnxruntime, open_session
from hpe_jax.weights.predictor import Predictor

# The gap above which an export is refused.
_MOST, _MOST_INT8 = 0.01, 2.0


def export_onnx(
    name: str | os.PathLike[str],
    out: str | os.PathLike[str],
    network: nnx.Module | None = None,
    *,
    int8: bool = False,
) -> tuple[float, str]:
    """Write the model, and return its `gap` from JAX."""
    if not find_spec("jax2onnx"):
        raise OSError("exporting needs an extra: pip install 'hpe-jax[export]'")
    import onnx

    from hpe_jax.inference.export.graph import graph_of
    from hpe_jax.inference.export.quantisation import quantise

    model, out = load_model(name, network), Path(out).expanduser()
    if int8 and (model.usage.landmarks or not model.usage.gives_poses):
        raise ValueError(f"{name}: --int8 is for models that read a pose from a crop alone")
    check_outputs([out], find_model(name).iterdir())
    proto = graph_of(model)
    for tensor in proto.graph.initializer:
        if tensor.name in model.tensors:
            weights = np.asarray(model.tensors[tensor.name])
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    with tempfile.TemporaryDirectory() as folder:
        _simplify(proto, path := Path(folder, "model.onnx"))
        # The first pass leaves constants behind, of which every reader would warn.
        _simplify(onnx.load(path), path)
        if int8:
            quantise(path, sample_batch(model.usage)["images"])
        content = path.read_bytes()
    size, unit = gap(OnnxModel(out, content), model)
    if not size <= (_MOST_INT8 if int8 else _MOST):
        raise ValueError(
            f"{name}: its export is {size:.2f}{unit} from JAX on average, and was not written"
        )
    write_atomically(out, content)
    return size, unit


def gap(exported: Predictor, model: Model) -> tuple[float, str]:
    """The mean difference on the samples, and its unit: between poses, scores or finds."""
    batch = sample_batch(model.usage)
    ours, wanted = exported.predict(batch), model.predict(batch)
    if model.usage.gives_poses:
        angles = rotations.geodesic_distance(ours["rotation"], wanted["rotation"])
        return float(np.degrees(angles).mean()), "°"
    if model.usage.verifies:
        return 100 * float(np.abs(ours["score"] - wanted["score"]).mean()), "%"
    score, centre, side = (np.abs(ours[key] - wanted[key]) for key in ("score", "centre", "side"))
    shares = np.maximum(score, np.maximum(centre.max(-1), side) / wanted["side"])
    return 100 * float(np.average(shares, weights=wanted["score"])), "%"


def _simplify(proto: Any, path: Path) -> None:
    """Save it with constants and BatchNorm folded, in standard operators only."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    open_session(proto.SerializeToString(), options)
