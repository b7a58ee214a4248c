"""Raising dark pictures to an ordinary exposure."""

from typing import Any


def exposure_gain(pixels: Any, least: float) -> Any:
    """(batch, 1, 1, 1) factors that raise float pictures in 0–255, in NumPy or JAX, to a level."""
    # The fourth power follows the bright parts, so that black borders count for little.
    squares = pixels * pixels
    level = (squares * squares).mean((1, 2, 3), keepdims=True) ** 0.25
    return least / level.clip(least / 32, least)
