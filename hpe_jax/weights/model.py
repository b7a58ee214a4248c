"""A network with its weights and its config."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import cloudpickle
import jax
from flax import nnx

from hpe_jax.io.forks import check_not_forked
from hpe_jax.kinds.kind import Arrays, Batch
from hpe_jax.models.outputs import to_matrix
from hpe_jax.weights.config import ModelConfig
from hpe_jax.weights.predictor import Predictor, Step, Usage
from hpe_jax.weights.tensors import Tensors, tensors_of, with_tensors


def compiler_options(config: ModelConfig) -> dict[str, str] | None:
    """On a CPU, XLA would give convolutions to YNNPACK, which is slower at them than Eigen."""
    if config.picture is None or jax.default_backend() != "cpu":
        return None
    others = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    return {"xla_cpu_experimental_ynn_fusion_type": others}


# GPUs and TPUs would round the products' operands, which moves a pose by up to 2°.
_unrounded = partial(jax.default_matmul_precision, "highest")

# Models of one architecture share its abstract model and all that was compiled for it.
_SHARED: dict[str, tuple[nnx.Module, dict[Step, Any]]] = {}


class Model(Predictor):
    """`abstract` gives the structure, and `tensors` the weights."""

    batch_sizes: Sequence[int] = (1, 2, 4, 16)
    """Few, because each is compiled."""

    def __init__(
        self, config: ModelConfig, network: nnx.Module | None, tensors: Tensors | None = None
    ) -> None:
        """Without a `network` it is the config's own, whose `tensors` are by default shapes."""
        self.config, self.kind, self._own = config, config.kind, network
        self.usage = _usage_of(config)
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
        return prediction_of(self.config, _holding(self.abstract, tensors), batch)["rotation"]

    def run(self, step: Step, arrays: Any) -> Any:
        """The result of `step`, which is compiled on first use."""
        check_not_forked()
        if step not in self._compiled:
            config, abstract, usage = self.config, self.abstract, self.usage

            def holding(tensors: Tensors, arrays: Any) -> Any:
                predict = partial(prediction_of, config, _holding(abstract, tensors))
                with _unrounded():
                    return step(usage, predict, arrays)

            self._compiled[step] = jax.jit(holding, compiler_options=compiler_options(config))
        return self._compiled[step](self.tensors, arrays)

    def in_jax(self) -> Self:
        return self

    @property
    def network(self) -> Any:
        """The Flax module with the model's own weights."""
        return _holding(self.abstract, self.tensors)


def prediction_of(config: ModelConfig, network: Any, batch: Batch) -> Arrays:
    with _unrounded():
        return config.kind.predict(network, batch, to_matrix)


def _usage_of(config: ModelConfig) -> Usage:
    kind = config.kind
    known = asdict(config.network) | kind.metadata() | {"landmarks": config.landmarks}
    stated: Any = {key: known[key] for key in Usage.__dataclass_fields__ if key in known}
    return Usage(kind.gives_poses, kind.locates, **stated)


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
