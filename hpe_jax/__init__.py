"""Full-range head pose estimation in JAX and Flax."""

from typing import TYPE_CHECKING, Any

from hpe_jax.lazy import import_part

if TYPE_CHECKING:
    from hpe_jax import rotations
    from hpe_jax.evaluation import evaluate
    from hpe_jax.inference import load, summarise, tabulate
    from hpe_jax.training import train

__all__ = ["evaluate", "load", "rotations", "summarise", "tabulate", "train"]

_HOMES = {
    "evaluate": "evaluation",
    "load": "inference",
    "summarise": "inference",
    "tabulate": "inference",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the rotation maths does not pay for the training libraries.
    if name == "rotations":
        return import_part("hpe_jax.rotations")
    if name in _HOMES:
        return getattr(import_part(f"hpe_jax.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hpe_jax' has no attribute {name!r}")
