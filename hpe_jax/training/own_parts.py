"""The parts of a run that a user's code may give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import optax
from flax import nnx

from hpe_jax.models.losses import OwnLoss

Callback = Callable[[int, dict[str, Any]], object]
"""Gets the step and the figures of each line of the log, on the first host."""


@dataclass(frozen=True)
class OwnParts:
    network: nnx.Module | None = None
    loss: OwnLoss | None = None
    optimizer: optax.GradientTransformation | None = None
    callbacks: Sequence[Callback] = ()

    def __post_init__(self) -> None:
        if self.optimizer is not None and not hasattr(self.optimizer, "update"):
            raise ValueError(f"optimizer: expected an Optax transformation, got {self.optimizer!r}")
        if not isinstance(self.callbacks, Sequence) or not all(map(callable, self.callbacks)):
            raise ValueError("callbacks: expected a list of functions of the step and its figures")

    def describe(self) -> dict[str, Any]:
        """What a run can record of them, to refuse a resumption with others."""
        name = getattr(self.loss, "__name__", type(self.loss).__name__) if self.loss else None
        return {"own loss": name, "own optimizer": self.optimizer is not None}
