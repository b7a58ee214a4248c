"""The optimiser, put together from Optax's parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import jax
import optax
from msgspec import Meta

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
    layer_decay: Annotated[float, Meta(gt=0, le=1)] = 1.0
    """Each stage of the backbone learns at this multiple of the next one's rate."""
    clip_norm: Amount = 0.0
    """Gradients with a larger global norm are scaled down to it. At 0 none is."""
    accumulate: Count = 1
    """The weights change once in this many steps, by the mean of their gradients."""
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

    def build(
        self, rate: optax.Schedule, stages: Sequence[str] = ()
    ) -> optax.GradientTransformation:
        """For weights by dotted name. `stages` are the backbone's, from the input on."""

        def multiple(name: str) -> float:
            if not is_in(name, ["backbone"]):
                return self.outer_rate
            depth = sum(
                n + 1 for n, stage in enumerate(stages) if is_in(name, [f"backbone.{stage}"])
            )
            return self.layer_decay ** (len(stages) - depth)

        multiples = {self.outer_rate, *(self.layer_decay**n for n in range(len(stages) + 1))}
        optimizer = optax.chain(
            optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity(),
            optax.adamw(
                lambda updates: rate(updates * self.accumulate),
                weight_decay=self.weight_decay,
                mask=lambda params: jax.tree.map(lambda tensor: tensor.ndim > 1, params),
            ),
            optax.multi_transform(
                {str(each): optax.scale(each) for each in multiples},
                lambda params: {name: str(multiple(name)) for name in params},
            ),
        )
        if self.accumulate == 1:
            return optimizer
        return optax.MultiSteps(optimizer, self.accumulate).gradient_transformation()


def with_frozen(
    optimizer: optax.GradientTransformation, layers: Sequence[str]
) -> optax.GradientTransformation:
    """The optimiser for all but these layers, whose gradients XLA then never computes."""
    return optax.multi_transform(
        {"learnt": optimizer, "frozen": optax.set_to_zero()},
        lambda params: {name: "frozen" if is_in(name, layers) else "learnt" for name in params},
    )


def is_in(name: str, layers: Sequence[str]) -> bool:
    """Whether a weight is one of these, or in one of them."""
    return f"{name}.".startswith(tuple(f"{layer}." for layer in layers))
