"""Giving each source of training data what the recipe's network needs of it."""

import os
from collections.abc import Sequence

from hpe_jax.data.head_batches import with_head_boxes
from hpe_jax.data.landmarks import has_landmarks, input_for, with_landmarks
from hpe_jax.data.teacher import model_labelled
from hpe_jax.evaluation.predict import with_inputs
from hpe_jax.evaluation.protocols import Side
from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.io.layout_files import find_layout
from hpe_jax.models import CompactConfig, DetectorConfig
from hpe_jax.training.recipes import Recipe
from hpe_jax.weights import ModelConfig, load_model
from hpe_jax.weights.folder import DEFAULT_MODEL


def labelled(side: Side, recipe: Recipe, teacher: str | os.PathLike[str] | None) -> Side:
    samples, finds = side.samples, isinstance(recipe.network, DetectorConfig)
    if not samples.has_heads and not (finds or isinstance(recipe.network, CompactConfig)):
        raise ValueError(f"{samples.source}: only compact360 and head-detector learn from scenes")
    if samples.has_poses or not samples.has_heads or (finds and samples.has_head_boxes):
        return side
    if teacher is None or not (model := load_model(teacher)).config.head_crop:
        raise ValueError(
            f"{samples.source}: has no poses; name a model like compact360 as --teacher to label it"
        )
    return side._replace(samples=model_labelled(samples, model))


def for_training(side: Side, config: ModelConfig, landmarks: Sequence[str]) -> Side:
    if config.is_detector or config.head_crop:
        # A labelled box may be round the face. Data without poses has its boxes round the head.
        needs_locator = side.samples.has_poses and not has_landmarks(side.samples).all()
        locator = load_model(DEFAULT_MODEL) if needs_locator else None
        return side._replace(samples=with_head_boxes(side.samples, locator))
    return with_inputs(side, config, landmarks)


def landmark_input(
    recipe: Recipe, parent: ModelConfig | None, sides: Sequence[Side], sources: Sequence[str]
) -> LandmarkInput | None:
    name = getattr(recipe.network, "layout", None)
    if name is None:
        return None
    if parent and parent.landmarks and name == getattr(parent.network, "layout", None):
        return parent.landmarks
    layout = find_layout(name)
    return input_for(with_landmarks(sides[0].samples, sources, layout), layout)
