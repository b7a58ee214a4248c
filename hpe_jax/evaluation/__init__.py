"""Metrics, protocols and the report."""

from hpe_jax.evaluation.api import evaluate
from hpe_jax.evaluation.protocols import PROTOCOLS

__all__ = ["PROTOCOLS", "evaluate"]
