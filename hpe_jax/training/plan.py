"""A run's length, and when it logs, validates and saves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import optax

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.devices import host_rows, to_devices
from hpe_jax.data.pipeline import TrainingBatches
from hpe_jax.data.resident import fit_on_device, shelve
from hpe_jax.training.optimizer import with_frozen
from hpe_jax.training.recipe import Recipe
from hpe_jax.training.run_splits import RunSplits
from hpe_jax.weights import Model, ModelConfig


class Due(NamedTuple):
    log: bool
    validate: bool
    save: bool


@dataclass(frozen=True)
class Plan:
    """A recipe with its data."""

    recipe: Recipe
    splits: RunSplits

    @cached_property
    def steps_per_epoch(self) -> int:
        samples = sum(len(split.samples) for split in self.splits.training)
        return math.ceil(samples / self.recipe.fitting.batch_size)

    @property
    def steps(self) -> int:
        return self.recipe.fitting.steps or self.recipe.fitting.epochs * self.steps_per_epoch

    @cached_property
    def rate(self) -> optax.Schedule:
        return jax.jit(self.recipe.optimizer.rate(self.steps, self.steps_per_epoch))

    def optimizer(
        self, model: Model, own: optax.GradientTransformation | None = None
    ) -> optax.GradientTransformation:
        stages = getattr(getattr(model.abstract, "backbone", None), "stages", ())
        optimizer = own or self.recipe.optimizer.build(self.rate, stages)
        return with_frozen(optimizer, self.recipe.fitting.frozen)

    def describe(self) -> str:
        training, validation = (
            sum(len(split.samples) for split in splits)
            for splits in (self.splits.training, self.splits.validation)
        )
        return (
            f"{self.steps} steps of {self.recipe.name} on "
            f"{jax.device_count()} × {jax.devices()[0].device_kind}, "
            f"with {training} samples to train on and {validation} to validate on"
        )

    def due(self, step: int) -> Due:
        """What follows `step`."""
        last, running = step == self.steps, self.recipe.running
        validate = last or step % (self.recipe.fitting.validate_every or self.steps_per_epoch) == 0
        save = last or step % running.checkpoint_every == 0
        return Due(validate or save or step % running.log_every == 0, validate, save)

    def stops(self, start: int, stop: int) -> Iterator[int]:
        """The steps after `start` at which something is due, and `stop`, up to the run's end."""
        stop = min(stop, self.steps)
        return (step for step in range(start + 1, stop + 1) if step == stop or self.due(step).log)

    def batches(self, config: ModelConfig) -> tuple[TrainingBatches, jax.Array | None]:
        """The batches, and the pages of their pictures if those stay on the devices."""
        fitting, sources = self.recipe.fitting, [split.samples for split in self.splits.training]
        resident = None
        if config.picture and self._keeps_on_device(sources):
            sources, pages = shelve(sources)
            resident = to_devices(pages)
        elif self.recipe.running.keep_pictures == "memory":
            sources = [source.in_memory() for source in sources]
        batches = TrainingBatches(
            sources,
            self.splits.weights,
            config,
            self.recipe.augmentation,
            fitting.batch_size,
            fitting.seed,
            host_rows(fitting.batch_size),
            jax.device_count() if fitting.batch_norm == "per-device" else 1,
        )
        return batches, resident

    def _keeps_on_device(self, sources: Sequence[Dataset]) -> bool:
        if (place := self.recipe.running.keep_pictures) != "auto":
            return place == "device"
        # A user's own source may give another picture each time that it is asked.
        are_prepared = all(source.pictures_key for source in sources)
        return are_prepared and self.steps > 2 * self.steps_per_epoch and fit_on_device(sources)
