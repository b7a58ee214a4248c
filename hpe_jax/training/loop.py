"""The training loop."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hpe_jax.data.devices import to_devices
from hpe_jax.io.progress import note, progress_bar
from hpe_jax.kinds.kind import Arrays, Batch
from hpe_jax.training.best import Best
from hpe_jax.training.checkpoints import Checkpoints
from hpe_jax.training.log import Log
from hpe_jax.training.own_parts import OwnParts
from hpe_jax.training.plan import Plan
from hpe_jax.training.preemption import watch_for_preemption
from hpe_jax.training.step import compile_steps, first_state, is_finite
from hpe_jax.training.timing import DataWaits, Profile
from hpe_jax.weights import Model
from hpe_jax.weights.folder import RUN_MODEL

PREEMPTED = 75
"""The exit status of a run that was told to stop: `EX_TEMPFAIL`, for a job to be tried again."""
_UNSAVED_SECONDS = 300


def run_steps(plan: Plan, first: Model, run: Path, checkpoints: Checkpoints, own: OwnParts) -> None:
    """Train from the newest checkpoint, or else from the weights of `first`, to the last step.

    On SIGTERM it saves and raises `SystemExit(PREEMPTED)`.
    """
    recipe, (batches, resident) = plan.recipe, plan.batches(first.config)
    optimizer = plan.optimizer(first, own.optimizer)
    state, best = first_state(first, optimizer), Best(plan, first)
    if saved := checkpoints.latest_step():
        state, best.score = checkpoints.restore(state)
        note(f"{run}: resuming after step {saved}")
    train_steps = compile_steps(recipe, first, optimizer, own.loss or recipe.fitting.loss)

    losses: list[Arrays] = []
    waits = DataWaits()
    with (
        watch_for_preemption() as is_preempted,
        closing(Log(run, saved, own.callbacks)) as log,
        batches.between(saved, plan.steps, recipe.running.workers) as blocks,
        progress_bar() as bar,
        Profile(run, saved, recipe.running.profile) as profile,
    ):
        task = bar.add_task("Training", total=plan.steps, completed=saved)
        logged, clock, saved_at = saved, time.monotonic(), time.monotonic()
        for block, start, step in _stretches(plan, waits.timed(blocks), saved, batches.block_steps):
            profile.before(start, state)
            state, loss = train_steps(state, block, step - start, resident)
            losses.append(loss)
            waits.pending = loss
            bar.update(task, completed=step)
            due = plan.due(step)
            leaving = is_preempted(range(start + 1, step + 1)) and step < plan.steps
            # Hosts' clocks disagree, so only a lone one can save by the time.
            overdue = jax.process_count() == 1 and time.monotonic() - saved_at > _UNSAVED_SECONDS
            saving = due.save or leaving or (due.log and overdue)
            if not (due.log or saving):
                continue
            # Only here does the host wait for the devices.
            sums = jax.tree.map(lambda *each: np.sum(each, dtype=float), *jax.device_get(losses))
            row = {name: float(total) / (step - logged) for name, total in sums.items()}
            seconds = time.monotonic() - clock
            row["samples_per_second"] = (step - logged) * batches.batch_size / seconds
            row["data_wait"] = waits.take() / seconds
            row["epoch"] = step / plan.steps_per_epoch
            if not own.optimizer:
                row["learning_rate"] = float(plan.rate(step - 1))
            if not math.isfinite(row["loss"]) or (
                (due.validate or saving) and not is_finite(state)
            ):
                kept = f"the checkpoint of step {saved} is kept" if saved else "nothing was saved"
                raise FloatingPointError(
                    f"{run}: non-finite loss or weights by step {step}; {kept}. "
                    "Try a lower --learning-rate, with a new --out"
                )
            if due.validate:
                row |= best.consider(step, state.average)
            log.write(step, row)
            bar.update(task, description=f"Training, loss {row['loss']:.4f}")
            if saving:
                # The model goes first: a kill in between repeats these steps and writes it again.
                best.save(run / RUN_MODEL)
                checkpoints.save(step, state, best.score)
                saved, saved_at = step, time.monotonic()
            if saving or (due.validate and bar.disable):
                note(_summary(step, plan.steps, row))
            if leaving:
                note(f"{run}: told to stop, and saved; the same command resumes")
                raise SystemExit(PREEMPTED)
            losses, logged, clock = [], step, time.monotonic()


def _stretches(
    plan: Plan, blocks: Iterable[Batch], start: int, block_steps: int
) -> Iterator[tuple[Batch, int, int]]:
    """Each block on the devices, with the steps between which nothing else is due."""
    for block in blocks:
        block = to_devices(block, 0)
        for stop in plan.stops(start, (start // block_steps + 1) * block_steps):
            yield block, start, stop
            start = stop


def _summary(step: int, steps: int, row: dict[str, Any]) -> str:
    names = {"val_geodesic": "validation geodesic", "val_mae": "MAE", "eval_mae": "eval-data MAE"}
    scores = "".join(f", {names[key]} {row[key]:.2f}°" for key in names if row.get(key) is not None)
    return f"step {step}/{steps}: loss {row['loss']:.4f}{scores}"
