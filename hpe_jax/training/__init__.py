"""Recipes, the compiled step, the loop and checkpoints."""

from hpe_jax.training.api import train
from hpe_jax.training.recipe import Recipe
from hpe_jax.training.recipes import RECIPES

__all__ = ["RECIPES", "Recipe", "train"]
