"""Using a trained model."""

from hpe_jax.inference.estimator import Estimator, load
from hpe_jax.inference.results import Head, Poses

__all__ = ["Estimator", "Head", "Poses", "load"]
