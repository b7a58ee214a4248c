"""The compiled training step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from hpe_jax.evaluation.predict import shardings
from hpe_jax.models.losses import pose_loss
from hpe_jax.training.cpu import compiler_options
from hpe_jax.training.recipes import Recipe
from hpe_jax.weights.config import Batch, ModelConfig
from hpe_jax.weights.tensors import Tensors, tensors_of, with_tensors


class State(NamedTuple):
    """All that a step changes."""

    step: jax.Array
    params: Tensors
    statistics: Tensors
    """Variables that are not learnt by gradient, such as BatchNorm's."""
    optimizer: Any
    average: Tensors
    """The moving average of `params` and `statistics`: the model that is scored and saved."""


def first_state(network: nnx.Module, optimizer: optax.GradientTransformation) -> State:
    """The state before step 1, on every device. It shares no memory with `network`."""

    def start(params: Tensors, statistics: Tensors) -> State:
        state = State(jnp.int32(0), params, statistics, optimizer.init(params), params | statistics)
        return jax.tree.map(jnp.copy, state)

    whole = shardings()[0]
    tensors = tensors_of(network, nnx.Param), tensors_of(network, nnx.Not(nnx.Param))
    return jax.jit(start, out_shardings=whole)(*jax.device_put(tensors, whole))


def compile_step(
    recipe: Recipe,
    config: ModelConfig,
    outline: nnx.Module,
    optimizer: optax.GradientTransformation,
) -> Callable[[State, Batch], tuple[State, jax.Array]]:
    """The function from a state, which it uses up, and a batch to the next state and the loss.

    The batch is split over all devices. BatchNorm still sees all of it.
    """

    def loss_of(params: Tensors, state: State, batch: Batch) -> tuple[jax.Array, Tensors]:
        key = jax.random.fold_in(jax.random.key(recipe.fitting.seed), state.step)
        network = with_tensors(outline, params | state.statistics, key)
        network.train()
        loss = pose_loss(recipe.fitting.loss, config.regress(network, batch), batch["rotation"])
        return loss, tensors_of(network, nnx.Not(nnx.Param))

    def step(state: State, batch: Batch) -> tuple[State, jax.Array]:
        (loss, statistics), grads = jax.value_and_grad(loss_of, has_aux=True)(
            state.params, state, batch
        )
        updates, moments = optimizer.update(grads, state.optimizer, state.params)
        params: Any = optax.apply_updates(state.params, updates)
        # The decay starts low, so that the random first weights are soon forgotten.
        decay = jnp.minimum(recipe.optimizer.average_decay, state.step / (state.step + 10))

        def blend(old: jax.Array, new: jax.Array) -> jax.Array:
            is_real = jnp.issubdtype(new.dtype, jnp.floating)
            return (new + decay * (old - new)).astype(new.dtype) if is_real else new

        average = jax.tree.map(blend, state.average, params | statistics)
        return State(state.step + 1, params, statistics, moments, average), loss

    whole, by_rows = shardings()
    return jax.jit(
        step,
        in_shardings=(whole, by_rows),
        out_shardings=whole,
        donate_argnums=0,
        compiler_options=compiler_options(),
    )


@jax.jit
def is_finite(state: State) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
