"""A network with its weights and its config."""

from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from hpe_jax.geometry.crop import crop_transform
from hpe_jax.models.compact import Reading
from hpe_jax.models.outputs import to_matrix
from hpe_jax.weights.config import Batch, ModelConfig
from hpe_jax.weights.tensors import Tensors, tensors_of, with_tensors


def compiler_options(config: ModelConfig) -> dict[str, str] | None:
    """On a CPU, XLA would give convolutions to YNNPACK, which is slower at them than Eigen."""
    if config.picture is None or jax.default_backend() != "cpu":
        return None
    others = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    return {"xla_cpu_experimental_ynn_fusion_type": others}


class Model:
    """`outline` gives the structure, `tensors` the weights; replacing those compiles nothing."""

    def __init__(
        self, config: ModelConfig, network: nnx.Module, tensors: Tensors | None = None
    ) -> None:
        self.config = config
        self.tensors = tensors_of(network) if tensors is None else tensors
        self.outline = network
        compiled = partial(jax.jit, compiler_options=compiler_options(config))
        self._forward = compiled(
            lambda tensors, batch: to_matrix(config.regress(self.holding(tensors), batch))
        )
        self._read = compiled(
            lambda tensors, batch: self.holding(tensors).read(*config.inputs(batch))
        )

    @property
    def image_size(self) -> int:
        assert self.config.picture
        return self.config.picture.image_size

    @property
    def network(self) -> Any:
        """The Flax module with the model's own weights."""
        return self.holding(self.tensors)

    def rotations(self, batch: Batch) -> jax.Array:
        """(batch, 3, 3) poses, as seen along the viewing ray."""
        return self._forward(self.tensors, batch)

    def read(self, batch: Batch) -> Reading:
        """Every output of a model that locates heads."""
        return self._read(self.tensors, batch)

    def crops_from(self, boxes: np.ndarray) -> np.ndarray:
        """The crop transforms that the model's rule gives these boxes."""
        assert self.config.picture
        return crop_transform(*self.config.picture.crop_rule.squares(boxes), self.image_size)

    def holding(self, tensors: Tensors) -> Any:
        """The Flax module with these weights, in inference mode."""
        network = with_tensors(self.outline, tensors)
        network.eval()
        return network
