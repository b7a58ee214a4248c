"""A model in ONNX Runtime, which on a CPU starts sooner than JAX and reads single crops faster."""

import os
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import cv2
import msgspec
import numpy as np
import safetensors.numpy

from hpe_jax.io.settings import convert
from hpe_jax.weights.predictor import Predictor, Step, Usage

if TYPE_CHECKING:
    from hpe_jax.weights.model import Model

# It reads this as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

GRAPH = "graph.onnx"
"""In a bundled model's folder: its network without the weights."""
# Batches this small keep no more threads busy.
_MOST_THREADS = 4


def open_session(
    graph: bytes, options: Any = None, threads: int = _MOST_THREADS
) -> onnxruntime.InferenceSession:
    options = options or onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(cv2.getNumberOfCPUs(), threads)
    options.log_severity_level = 4
    # Between runs, the cores are wanted for decoding, cropping and the other network.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnnxModel(Predictor):
    """`graph` is the content of the file at `path`, and `tensors` the weights that it lacks."""

    batch_sizes = range(1, 9)

    def __init__(
        self, path: Path, graph: bytes, tensors: Mapping[str, np.ndarray] | None = None
    ) -> None:
        self._parts = path, graph, tensors
        self._weights = [
            onnxruntime.OrtValue.ortvalue_from_numpy(tensor.astype(np.float32))
            for tensor in (tensors or {}).values()
        ]
        try:
            self._on_one_core = self._session(1)
        except Exception as error:  # Its own kinds have no other base.
            raise ValueError(f"{path}: not an ONNX model, or a damaged one ({error})") from None
        metadata = self._on_one_core.get_modelmeta().custom_metadata_map
        if "usage" not in metadata:
            raise ValueError(f"{path}: does not say how it is used; write it with hpe export")
        self.usage = convert(msgspec.json.decode(metadata["usage"]), Usage, path)
        self._outputs = [output.name for output in self._on_one_core.get_outputs()]

    @classmethod
    def of_file(cls, path: Path) -> Self:
        """What `hpe export` wrote."""
        if not path.is_file():
            raise FileNotFoundError(f"{path}: no such file")
        return cls(path, path.read_bytes())

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        """A model folder that has a graph."""
        tensors = safetensors.numpy.load_file(folder / "weights.safetensors")
        return cls(folder, (folder / GRAPH).read_bytes(), tensors)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._parts

    def run(self, step: Step, arrays: Any) -> Any:
        return step(self.usage, self._predict, arrays)

    def in_jax(self) -> "Model":
        from hpe_jax.weights.folder import load_model

        path, _, tensors = self._parts
        if not tensors:
            raise ValueError(f"{path}: an ONNX file only predicts; load its model folder for this")
        return load_model(path)

    @cached_property
    def _on_several_cores(self) -> onnxruntime.InferenceSession:
        return self._session(_MOST_THREADS)

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        (_, graph, tensors), options = self._parts, onnxruntime.SessionOptions()
        if tensors:
            options.add_external_initializers(list(tensors), self._weights)
        return open_session(graph, options, threads)

    def _predict(self, batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        # Worker threads read pictures side by side, and would only wait on each other's helpers.
        is_alone = threading.current_thread() is threading.main_thread()
        session = self._on_several_cores if is_alone else self._on_one_core
        return dict(zip(self._outputs, session.run(self._outputs, batch), strict=True))
