"""The training loop."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from hpe_jax.data.pipeline import TrainingBatches
from hpe_jax.evaluation.metrics import summarise
from hpe_jax.evaluation.predict import errors_on, predict
from hpe_jax.evaluation.protocols import Side
from hpe_jax.io.progress import note, progress_bar
from hpe_jax.training.checkpoints import Checkpoints
from hpe_jax.training.log import Log
from hpe_jax.training.recipes import Recipe
from hpe_jax.training.splits import Splits
from hpe_jax.training.step import State, compile_step, first_state, is_finite
from hpe_jax.weights import Model, ModelConfig, save_model
from hpe_jax.weights.config import OwnNetwork
from hpe_jax.weights.folder import RUN_MODEL


@dataclass(frozen=True)
class Plan:
    """A recipe with its data, which together fix the run's length."""

    recipe: Recipe
    splits: Splits

    @property
    def steps_per_epoch(self) -> int:
        samples = sum(len(side.samples) for side in self.splits.training)
        return math.ceil(samples / self.recipe.fitting.batch_size)

    @property
    def steps(self) -> int:
        return self.recipe.fitting.steps or self.recipe.fitting.epochs * self.steps_per_epoch

    def due(self, step: int) -> tuple[bool, bool, bool]:
        """Whether to log, to validate and to save after `step`."""
        last, running = step == self.steps, self.recipe.running
        validate = last or step % (self.recipe.fitting.validate_every or self.steps_per_epoch) == 0
        save = last or step % running.checkpoint_every == 0
        return validate or save or step % running.log_every == 0, validate, save

    def batches(self, config: ModelConfig) -> TrainingBatches:
        recipe, sources = self.recipe, [side.samples for side in self.splits.training]
        return TrainingBatches(
            sources,
            self.splits.weights,
            config,
            recipe.augmentation,
            recipe.fitting.batch_size,
            recipe.fitting.seed,
        )


def run_steps(
    plan: Plan, config: ModelConfig, network: nnx.Module, run: Path, checkpoints: Checkpoints
) -> None:
    """Train from the newest checkpoint, or else from `network`'s weights, to the last step."""
    recipe = plan.recipe
    rate = recipe.optimizer.rate(plan.steps, plan.steps_per_epoch)
    optimizer = recipe.optimizer.build(rate)
    state, best = first_state(network, optimizer), _Best(plan, Model(config, network))
    if saved := checkpoints.latest_step():
        state, best.score = checkpoints.restore(state)
        note(f"{run}: resuming after step {saved}")
    train_step = compile_step(recipe, config, _in_precision(network, config, recipe), optimizer)

    losses: list[jax.Array] = []
    with (
        closing(Log(run, saved)) as log,
        plan.batches(config).between(saved, plan.steps, recipe.running.workers) as batches,
        progress_bar() as bar,
    ):
        task, clock = bar.add_task("Training", total=plan.steps, completed=saved), time.monotonic()
        for step, batch in enumerate(batches, saved + 1):
            state, loss = train_step(state, batch)
            losses.append(loss)
            bar.advance(task)
            logging, validating, saving = plan.due(step)
            if not logging:
                continue
            row = {
                "loss": float(np.mean(jax.device_get(losses))),
                "epoch": step / plan.steps_per_epoch,
            }
            row["learning_rate"] = float(rate(step - 1))
            row["samples_per_second"] = (
                len(losses) * recipe.fitting.batch_size / (time.monotonic() - clock)
            )
            if not math.isfinite(row["loss"]) or ((validating or saving) and not is_finite(state)):
                kept = f"the checkpoint of step {saved} is kept" if saved else "nothing was saved"
                raise FloatingPointError(
                    f"{run}: non-finite loss or weights by step {step}; {kept}. "
                    "Try a lower --learning-rate"
                )
            if validating:
                row |= best.consider(step, state)
            log.write(step, row)
            bar.update(task, description=f"Training, loss {row['loss']:.4f}")
            if saving:
                # The model goes first: a kill in between repeats these steps and writes it again.
                best.save(run / RUN_MODEL)
                checkpoints.save(step, state, best.score)
                saved = step
            if saving or (validating and bar.disable):
                note(_summary(step, plan.steps, row))
            losses, clock = [], time.monotonic()


class _Best:
    """Scores the averaged weights, and remembers the best until they are saved."""

    def __init__(self, plan: Plan, model: Model) -> None:
        self.score = math.inf
        self._plan, self._model = plan, model
        self._unsaved: Model | None = None

    def consider(self, step: int, state: State) -> dict[str, Any]:
        """The figures to log."""
        model, splits = self._model, self._plan.splits
        model.tensors = state.average
        figures = self._figures("val", splits.validation) | self._figures("eval", splits.watched)
        score = figures.get("val_geodesic")
        # Without validation data, the newest is the best.
        if not splits.validation or (score is not None and score < self.score):
            self.score = self.score if score is None else score
            origin = model.config.training | {"step": step, "val_geodesic": score}
            # A copy, since the next step reuses the state's memory.
            tensors = {name: np.array(tensor) for name, tensor in state.average.items()}
            self._unsaved = Model(replace(model.config, training=origin), model.outline, tensors)
        return figures

    def save(self, folder: Path) -> None:
        if self._unsaved:
            save_model(self._unsaved, folder)
            self._unsaved = None

    def _figures(self, prefix: str, sides: Sequence[Side]) -> dict[str, Any]:
        if not sides:
            return {}
        size = self._plan.recipe.fitting.batch_size
        scores = summarise(errors_on(sides, [predict(self._model, side, size) for side in sides]))
        return {
            f"{prefix}_{name}": scores[name]
            for name in ("geodesic", "mae", "yaw", "pitch", "roll", "maev")
        }


def _in_precision(network: nnx.Module, config: ModelConfig, recipe: Recipe) -> nnx.Module:
    precision = recipe.fitting.precision
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    if precision == "float32" or isinstance(config.network, OwnNetwork):
        return network
    return config.outline(jnp.bfloat16)


def _summary(step: int, steps: int, row: dict[str, Any]) -> str:
    names = {"val_geodesic": "validation geodesic", "val_mae": "MAE", "eval_mae": "eval-data MAE"}
    scores = "".join(f", {names[key]} {row[key]:.2f}°" for key in names if row.get(key) is not None)
    return f"step {step}/{steps}: loss {row['loss']:.4f}{scores}"
