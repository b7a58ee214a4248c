"""AdamW and its schedules."""

from dataclasses import dataclass
from typing import Literal

import jax
import optax

from hpe_jax.io.settings import Amount, Count, Fraction, Positive


@dataclass(frozen=True)
class Optimizer:
    """Adam, its schedule, and the average of the weights it passes through."""

    learning_rate: Positive = 1e-4
    """The rate, or its peak."""
    schedule: Literal["constant", "one-cycle"] = "constant"
    """One-cycle rises in a line for the warm-up, then falls to zero along a cosine."""
    outer_rate: Positive = 1.0
    """Layers outside the backbone learn at this multiple of the rate."""
    warmup: Fraction = 0.15
    """The share of a one-cycle run spent rising."""
    drop_epochs: tuple[Count, ...] = ()
    """Epochs after which a constant rate is multiplied by the drop factor."""
    drop_factor: Positive = 0.01
    """See drop epochs."""
    weight_decay: Amount = 0.0
    """Decoupled decay of kernels, as in AdamW."""
    average_decay: Fraction = 0.999
    """The saved model is a moving average of the weights with this decay. At 0 it is the last."""

    def rate(self, steps: int, steps_per_epoch: int) -> optax.Schedule:
        if self.schedule == "constant":
            drops = {epoch * steps_per_epoch: self.drop_factor for epoch in self.drop_epochs}
            return optax.piecewise_constant_schedule(self.learning_rate, drops)
        peak = self.learning_rate
        return optax.warmup_cosine_decay_schedule(peak / 25, peak, int(self.warmup * steps), steps)

    def build(self, rate: optax.Schedule) -> optax.GradientTransformation:
        return optax.adamw(
            rate,
            weight_decay=self.weight_decay,
            mask=lambda params: jax.tree.map(lambda tensor: tensor.ndim > 1, params),
        )
