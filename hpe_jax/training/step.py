"""The compiled training step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from hpe_jax.data.devices import sharding, to_devices
from hpe_jax.training.objectives import objective
from hpe_jax.training.recipes import Recipe
from hpe_jax.weights import Model
from hpe_jax.weights.config import Batch, OwnNetwork
from hpe_jax.weights.model import compiler_options
from hpe_jax.weights.tensors import Tensors, tensors_of, with_tensors


class State(NamedTuple):
    """All that a step changes."""

    step: jax.Array
    params: Tensors
    statistics: Tensors
    """Variables that are not learnt by gradient, such as BatchNorm's and frozen layers'."""
    optimizer: Any
    average: Tensors
    """The moving average of `params` and `statistics`: the model that is scored and saved."""


def first_state(
    model: Model, optimizer: optax.GradientTransformation, frozen: Sequence[str] = ()
) -> State:
    """The state before step 1, on every device. It shares no memory with `model`."""
    learnt = list(tensors_of(model.abstract, nnx.Param))
    for layer in frozen:
        if not any(_is_in(name, [layer]) for name in model.tensors):
            raise ValueError(f"--frozen {layer}: the network has no such layer")
    learnt = [name for name in learnt if not _is_in(name, frozen)]

    def start(tensors: Tensors) -> State:
        params = {name: tensors[name] for name in learnt}
        statistics = {name: tensors[name] for name in tensors if name not in learnt}
        return jax.tree.map(
            jnp.copy, State(jnp.int32(0), params, statistics, optimizer.init(params), tensors)
        )

    return jax.jit(start, out_shardings=sharding())(to_devices(model.tensors))


def compile_steps(
    recipe: Recipe, model: Model, optimizer: optax.GradientTransformation
) -> Callable[[State, Batch, int], tuple[State, jax.Array]]:
    """The function that takes a number of steps in a block, and gives the sum of their losses.

    It uses up the state that it is given. Each batch is split over all devices; BatchNorm still
    sees all of it.
    """
    config, abstract = model.config, _in_precision(model, recipe.fitting.precision)

    def loss_of(params: Tensors, state: State, batch: Batch) -> tuple[jax.Array, Tensors]:
        key = jax.random.fold_in(jax.random.key(recipe.fitting.seed), state.step)
        network = with_tensors(abstract, params | state.statistics, key)
        network.train()
        for path, layer in nnx.iter_modules(network):
            if ".".join(map(str, path)) in recipe.fitting.frozen:
                layer.eval()
        loss = objective(recipe.fitting.loss, config, network, batch)
        return loss, {name: t for name, t in tensors_of(network).items() if name not in params}

    def step(state: State, batch: Batch) -> tuple[State, jax.Array]:
        (loss, statistics), grads = jax.value_and_grad(loss_of, has_aux=True)(
            state.params, state, batch
        )
        updates: Any
        updates, moments = optimizer.update(grads, state.optimizer, state.params)
        outer = recipe.optimizer.outer_rate
        updates = {k: v if _is_in(k, ["backbone"]) else outer * v for k, v in updates.items()}
        params: Any = optax.apply_updates(state.params, updates)
        # The decay starts low, so that the random first weights are soon forgotten.
        decay = jnp.minimum(recipe.optimizer.average_decay, state.step / (state.step + 10))

        def blend(old: jax.Array, new: jax.Array) -> jax.Array:
            is_real = jnp.issubdtype(new.dtype, jnp.floating)
            return (new + decay * (old - new)).astype(new.dtype) if is_real else new

        average = jax.tree.map(blend, state.average, params | statistics)
        return State(state.step + 1, params, statistics, moments, average), loss

    def steps(state: State, block: Batch, count: int) -> tuple[State, jax.Array]:
        length = next(iter(block.values())).shape[1]

        def next_step(_: int, carry: tuple[State, Any]) -> tuple[State, jax.Array]:
            state, total = carry
            state, loss = step(
                state, {key: rows[:, state.step % length] for key, rows in block.items()}
            )
            return state, total + loss

        first = state, jnp.float32(0)
        return next_step(0, first) if length == 1 else jax.lax.fori_loop(0, count, next_step, first)

    return jax.jit(
        steps,
        in_shardings=(sharding(), sharding(0), sharding()),
        out_shardings=sharding(),
        donate_argnums=0,
        compiler_options=compiler_options(config),
    )


def _is_in(name: str, layers: Sequence[str]) -> bool:
    return name.startswith(tuple(f"{layer}." for layer in layers))


def _in_precision(model: Model, precision: str) -> nnx.Module:
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    if precision == "float32" or isinstance(model.config.network, OwnNetwork):
        return model.abstract
    return model.config.abstract(jnp.bfloat16)


@jax.jit
def is_finite(state: State) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
