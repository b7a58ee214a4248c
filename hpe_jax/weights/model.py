"""A network with its weights and its config."""

from typing import Any

import jax
from flax import nnx

from hpe_jax.models.outputs import to_matrix
from hpe_jax.weights.config import Batch, ModelConfig
from hpe_jax.weights.tensors import Tensors, tensors_of, with_tensors


class Model:
    """`outline` gives the structure, `tensors` the weights; replacing those compiles nothing."""

    def __init__(
        self, config: ModelConfig, network: nnx.Module, tensors: Tensors | None = None
    ) -> None:
        self.config = config
        self.tensors = tensors_of(network) if tensors is None else tensors
        self.outline = network
        self._forward = jax.jit(
            lambda tensors, batch: to_matrix(config.regress(self._holding(tensors), batch))
        )

    @property
    def network(self) -> Any:
        """The Flax module with these weights, in inference mode."""
        return self._holding(self.tensors)

    def rotations(self, batch: Batch) -> jax.Array:
        """(batch, 3, 3) poses, as seen along the viewing ray."""
        return self._forward(self.tensors, batch)

    def _holding(self, tensors: Tensors) -> Any:
        network = with_tensors(self.outline, tensors)
        network.eval()
        return network
