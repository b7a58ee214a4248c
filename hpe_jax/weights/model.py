"""A network with its weights and its config."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from flax import nnx

from hpe_jax.geometry.crop import crop_transform, warp
from hpe_jax.io.forks import check_not_forked
from hpe_jax.models.compact import HeadPrediction
from hpe_jax.models.outputs import to_matrix
from hpe_jax.weights.config import Batch, ModelConfig
from hpe_jax.weights.tensors import Tensors, tensors_of, with_tensors


def compiler_options(config: ModelConfig) -> dict[str, str] | None:
    """On a CPU, XLA would give convolutions to YNNPACK, which is slower at them than Eigen."""
    if config.picture is None or jax.default_backend() != "cpu":
        return None
    others = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    return {"xla_cpu_experimental_ynn_fusion_type": others}


Step = Callable[[ModelConfig, Any, Any], Any]
"""From a config, the Flax module with its weights, and arrays, to arrays."""

# Models of one architecture share its outline and all that was compiled for it.
_SHARED: dict[str, tuple[nnx.Module, dict[Step, Any]]] = {}


class Model:
    """`outline` gives the structure, `tensors` the weights; replacing those compiles nothing."""

    def __init__(
        self, config: ModelConfig, network: nnx.Module | None, tensors: Tensors | None = None
    ) -> None:
        """Without a `network` it is the config's own, whose `tensors` are by default shapes."""
        self.config = config
        self.abstract, self._compiled = _shared(config) if network is None else (network, {})
        self.tensors = tensors_of(self.abstract) if tensors is None else tensors

    def run(self, step: Step, arrays: Any) -> Any:
        """The result of `step`, which is compiled on first use."""
        check_not_forked()
        if step not in self._compiled:
            config, abstract = self.config, self.abstract
            self._compiled[step] = jax.jit(
                lambda tensors, arrays: step(config, _holding(abstract, tensors), arrays),
                compiler_options=compiler_options(config),
            )
        return self._compiled[step](self.tensors, arrays)

    @property
    def image_size(self) -> int:
        assert self.config.picture
        return self.config.picture.image_size

    @property
    def network(self) -> Any:
        """The Flax module with the model's own weights."""
        return _holding(self.abstract, self.tensors)

    def rotations(self, batch: Batch) -> jax.Array:
        """(batch, 3, 3) poses, as seen along the viewing ray."""
        return self.run(poses_of, batch)

    def read(self, batch: Batch) -> HeadPrediction:
        """Every output of a model that locates heads."""
        return self.run(_reading_of, batch)

    def crops_from(self, boxes: np.ndarray) -> np.ndarray:
        """The crop transforms that the model's rule gives these boxes."""
        assert self.config.picture
        return crop_transform(*self.config.picture.crop_rule.squares(boxes), self.image_size)

    def crops(self, picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """The crops themselves."""
        return np.stack([warp(picture, each, self.image_size) for each in self.crops_from(boxes)])


def poses_of(config: ModelConfig, network: Any, batch: Batch) -> jax.Array:
    return to_matrix(config.regress(network, batch))


def _reading_of(config: ModelConfig, network: Any, batch: Batch) -> HeadPrediction:
    return network.read(*config.inputs(batch))


def _shared(config: ModelConfig) -> tuple[nnx.Module, dict[Step, Any]]:
    if (key := repr(replace(config, training={}))) not in _SHARED:
        _SHARED[key] = config.abstract(), {}
    return _SHARED[key]


def _holding(abstract: nnx.Module, tensors: Tensors) -> Any:
    """The Flax module with these weights, in inference mode."""
    network = with_tensors(abstract, tensors)
    network.eval()
    return network
