"""Using a trained model."""

from hpe_jax.inference.estimator import Estimator, load
from hpe_jax.inference.results import Frame, Head, Poses
from hpe_jax.inference.tables.columns import summarise, tabulate

__all__ = ["Estimator", "Frame", "Head", "Poses", "load", "summarise", "tabulate"]
