"""The compiled training step."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from hpe_jax.data.devices import sharding, to_devices
from hpe_jax.kinds.kind import Arrays, Batch
from hpe_jax.models.losses import Loss, OwnLoss, pose_loss
from hpe_jax.training.recipe import Recipe
from hpe_jax.weights import Model
from hpe_jax.weights.model import compiler_options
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


def first_state(model: Model, optimizer: optax.GradientTransformation) -> State:
    """The state before step 1, on every device, with zeros for the weights of an abstract model."""
    learnt = list(tensors_of(model.abstract, nnx.Param))

    def start(tensors: Tensors) -> State:
        params = {name: tensors[name] for name in learnt}
        statistics = {name: tensors[name] for name in tensors if name not in learnt}
        return jax.tree.map(
            jnp.copy, State(jnp.int32(0), params, statistics, optimizer.init(params), tensors)
        )

    tensors = {
        name: np.zeros(t.shape, t.dtype) if isinstance(t, jax.ShapeDtypeStruct) else t
        for name, t in model.tensors.items()
    }
    return jax.jit(start, out_shardings=sharding())(to_devices(tensors))


def compile_steps(
    recipe: Recipe, model: Model, optimizer: optax.GradientTransformation, loss: Loss | OwnLoss
) -> Callable[[State, Batch, int, jax.Array | None], tuple[State, Arrays]]:
    """The function that takes a number of steps in a block, and sums `loss` and its terms.

    It uses up the state that it is given. Each batch is split over all devices. Its last argument
    is the pages of the resident pictures, if there are any.
    """
    config, abstract = model.config, _in_precision(model, recipe.fitting.precision)
    weights = asdict(recipe.weights)
    # GPUs and TPUs round the operands of float32 products unless they are told not to.
    is_exact = recipe.fitting.precision == "float32"

    def loss_of(params: Tensors, statistics: Tensors, key: jax.Array, batch: Batch) -> Any:
        network = with_tensors(abstract, params | statistics, key)
        network.train()
        for path, layer in nnx.iter_modules(network):
            if ".".join(map(str, path)) in recipe.fitting.frozen:
                layer.eval()
        with jax.default_matmul_precision("highest") if is_exact else nullcontext():
            terms = config.kind.losses(network, batch, partial(pose_loss, loss))
        total = sum(weights.get(f"{name}_weight", 1) * term for name, term in terms.items())
        logged = {"loss": total} | {f"loss_{name}": term for name, term in terms.items()}
        statistics = {name: t for name, t in tensors_of(network).items() if name not in params}
        return total, (logged, statistics)

    gradients = jax.grad(loss_of, has_aux=True)
    if recipe.fitting.batch_norm == "per-device":
        gradients = _mean_over_devices(gradients)

    def step(state: State, batch: Batch) -> tuple[State, Arrays]:
        key = jax.random.fold_in(jax.random.key(recipe.fitting.seed), state.step)
        grads, (logged, statistics) = gradients(state.params, state.statistics, key, batch)
        updates, moments = optimizer.update(grads, state.optimizer, state.params)
        params: Any = optax.apply_updates(state.params, updates)
        # The decay starts low, so that the random first weights are soon forgotten.
        decay = jnp.minimum(recipe.optimizer.average_decay, state.step / (state.step + 10))
        # Unlike Optax's weighted sum, this form never rounds a frozen weight.
        average = {
            name: (new + decay * (state.average[name] - new)).astype(new.dtype)
            if jnp.issubdtype(new.dtype, jnp.floating)
            else new
            for name, new in (params | statistics).items()
        }
        return State(state.step + 1, params, statistics, moments, average), logged

    def steps(
        state: State, block: Batch, count: int, resident: jax.Array | None
    ) -> tuple[State, Arrays]:
        length = jax.tree.leaves(block)[0].shape[1]

        @jax.jit
        def next_step(state: State) -> tuple[State, Arrays]:
            batch = jax.tree.map(lambda rows: rows[:, state.step % length], block)
            if config.picture:
                batch = recipe.augmentation.finished(batch, config.picture.image_size, resident)
            # Otherwise XLA may make the crops again for each of their uses.
            return step(state, jax.lax.optimization_barrier(batch))

        def summing(_: int, carry: tuple[State, Arrays]) -> tuple[State, Arrays]:
            state, logged = next_step(carry[0])
            return state, optax.tree.add(carry[1], logged)

        if length == 1:
            return next_step(state)
        zeros = optax.tree.zeros_like(next_step.eval_shape(state)[1])
        return jax.lax.fori_loop(0, count, summing, (state, zeros))

    return jax.jit(
        steps,
        in_shardings=(sharding(), sharding(0), sharding(), sharding()),
        out_shardings=sharding(),
        donate_argnums=0,
        compiler_options=compiler_options(config),
    )


def _mean_over_devices(gradients: Callable[..., Any]) -> Callable[..., Any]:
    """`gradients` on each device's own rows, as if they were a batch, and then averaged."""
    mesh, rows, whole = sharding().mesh, sharding(0).spec, sharding().spec

    def on_device(params: Tensors, statistics: Tensors, key: jax.Array, batch: Batch) -> Any:
        key = jax.random.fold_in(key, jax.lax.axis_index(mesh.axis_names))
        own = gradients(params, statistics, key, batch)
        return jax.tree.map(lambda a: jax.lax.pmean(a, mesh.axis_names).astype(a.dtype), own)

    # With its checks, shard_map would sum the gradients by itself, one weight at a time.
    return jax.shard_map(
        on_device, mesh=mesh, in_specs=(whole, whole, whole, rows), out_specs=whole, check_vma=False
    )


def _in_precision(model: Model, precision: str) -> nnx.Module:
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    if precision == "float32" or model.is_own:
        return model.abstract
    return model.config.abstract(jnp.bfloat16)


@jax.jit
def is_finite(state: State) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
