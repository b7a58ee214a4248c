"""A network with its weights and its config."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import cloudpickle
import jax
import numpy as np
from flax import nnx

from hpe_jax.geometry.crop import crop_transform, warp
from hpe_jax.io.forks import check_not_forked
from hpe_jax.kinds.kind import Arrays, Batch
from hpe_jax.models.outputs import to_matrix
from hpe_jax.weights.config import ModelConfig
from hpe_jax.weights.tensors import Tensors, tensors_of, with_tensors


def compiler_options(config: ModelConfig) -> dict[str, str] | None:
    """On a CPU, XLA would give convolutions to YNNPACK, which is slower at them than Eigen."""
    if config.picture is None or jax.default_backend() != "cpu":
        return None
    others = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    return {"xla_cpu_experimental_ynn_fusion_type": others}


Step = Callable[[ModelConfig, Any, Any], Any]
"""From a config, the Flax module with its weights, and arrays, to arrays."""

# Models of one architecture share its abstract model and all that was compiled for it.
_SHARED: dict[str, tuple[nnx.Module, dict[Step, Any]]] = {}


class Model:
    """`abstract` gives the structure, and `tensors` the weights."""

    batch_sizes: Sequence[int] = (1, 2, 4, 16)
    """Any number of crops is read in batches of these sizes, so that few are compiled."""

    def __init__(
        self, config: ModelConfig, network: nnx.Module | None, tensors: Tensors | None = None
    ) -> None:
        """Without a `network` it is the config's own, whose `tensors` are by default shapes."""
        self.config, self.kind, self._own = config, config.kind, network
        self.abstract, self._compiled = _shared(config) if network is None else (network, {})
        self.tensors = tensors_of(self.abstract) if tensors is None else tensors

    def __reduce__(self) -> tuple[Any, ...]:
        # Flax's layers hold local functions, which plain pickle refuses.
        parts = self.config, self._own, jax.device_get(self.tensors)
        return _unpickled, (cloudpickle.dumps(parts),)

    def holding(self, tensors: Tensors) -> Self:
        """The same network with other weights. Nothing is compiled again."""
        model = object.__new__(type(self))
        vars(model).update(vars(self), tensors=tensors)
        return model

    @property
    def is_own(self) -> bool:
        """Whether the network was given, rather than built from the config."""
        return self._own is not None

    @property
    def params(self) -> Tensors:
        """The weights by dotted name, BatchNorm's statistics among them."""
        return dict(self.tensors)

    def apply(self, params: Tensors, inputs: Any) -> jax.Array:
        """(batch, 3, 3) poses, as a pure function for `jit`, `vmap`, `grad` and `pmap`.

        `inputs` is (batch, size, size, 3) RGB crops in 0–255, or (batch, count, 3) landmarks with
        z away from the camera, or a mapping with `images` and `landmarks`. BatchNorm uses its
        stored statistics, which get no gradient, and dropout is off.
        """
        key = "landmarks" if self.config.landmarks else "images"
        batch = dict(inputs) if isinstance(inputs, Mapping) else {key: inputs}
        fixed = tensors_of(self.abstract, nnx.Not(nnx.Param))
        tensors = params | jax.lax.stop_gradient({name: params[name] for name in fixed})
        return poses_of(self.config, _holding(self.abstract, tensors), batch)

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

    def predict(self, batch: Batch) -> Arrays:
        """Every output of its kind."""
        return self.run(prediction_of, batch)

    def crops_from(self, boxes: np.ndarray) -> np.ndarray:
        """The crop transforms that the model's rule gives these boxes."""
        assert self.config.picture
        return crop_transform(*self.config.picture.crop_rule.squares(boxes), self.image_size)

    def crops(self, picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """The crops themselves."""
        return np.stack([warp(picture, each, self.image_size) for each in self.crops_from(boxes)])


def prediction_of(config: ModelConfig, network: Any, batch: Batch) -> Arrays:
    # GPUs and TPUs would round the products' operands, which moves a pose by up to 2°.
    with jax.default_matmul_precision("highest"):
        return config.kind.predict(network, batch, to_matrix)


def poses_of(config: ModelConfig, network: Any, batch: Batch) -> jax.Array:
    return prediction_of(config, network, batch)["rotation"]


def _unpickled(parts: bytes) -> Model:
    config, network, tensors = cloudpickle.loads(parts)
    return Model(config, network, jax.device_put(tensors))


def _shared(config: ModelConfig) -> tuple[nnx.Module, dict[Step, Any]]:
    if (key := repr(replace(config, training={}))) not in _SHARED:
        _SHARED[key] = config.abstract(), {}
    return _SHARED[key]


def _holding(abstract: nnx.Module, tensors: Tensors) -> Any:
    """The Flax module with these weights, in inference mode."""
    network = with_tensors(abstract, tensors)
    network.eval()
    return network
