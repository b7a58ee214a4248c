"""Using a trained model."""

from hpe_jax.inference.estimator import Estimator, load
from hpe_jax.inference.results import Frame, Head, Poses

__all__ = ["Estimator", "Frame", "Head", "Poses", "load"]
