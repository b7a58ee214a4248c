"""Giving each source of training data what the recipe's network needs of it."""

import os
from collections.abc import Sequence

from hpe_jax.data.head_batches import with_head_boxes
from hpe_jax.data.landmarks import has_landmarks, input_for, with_landmarks
from hpe_jax.data.teacher import model_labelled
from hpe_jax.evaluation.predict import with_inputs
from hpe_jax.evaluation.protocols import Split
from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.io.layout_files import find_layout
from hpe_jax.models import CompactConfig, DetectorConfig
from hpe_jax.training.recipes import Recipe
from hpe_jax.weights import ModelConfig, load_model
from hpe_jax.weights.folder import DEFAULT_MODEL


def labelled(split: Split, recipe: Recipe, teacher: str | os.PathLike[str] | None) -> Split:
    samples, finds = split.samples, isinstance(recipe.network, DetectorConfig)
    if not samples.has_heads and not (finds or isinstance(recipe.network, CompactConfig)):
        raise ValueError(f"{samples.source}: only compact360 and head-detector learn from scenes")
    if samples.has_poses or not samples.has_heads or (finds and samples.has_head_boxes):
        return split
    if teacher is None or not (model := load_model(teacher)).config.head_crop:
        raise ValueError(
            f"{samples.source}: has no poses; name a model like compact360 as --teacher to label it"
        )
    return split._replace(samples=model_labelled(samples, model))


def for_training(split: Split, config: ModelConfig, landmarks: Sequence[str]) -> Split:
    if config.is_detector or config.head_crop:
        # A labelled box may be round the face. Data without poses has its boxes round the head.
        needs_locator = split.samples.has_poses and not has_landmarks(split.samples).all()
        locator = load_model(DEFAULT_MODEL) if needs_locator else None
        return split._replace(samples=with_head_boxes(split.samples, locator))
    return with_inputs(split, config, landmarks)


def landmark_input(
    recipe: Recipe, parent: ModelConfig | None, splits: Sequence[Split], sources: Sequence[str]
) -> LandmarkInput | None:
    name = getattr(recipe.network, "layout", None)
    if name is None:
        return None
    if parent and parent.landmarks and name == getattr(parent.network, "layout", None):
        return parent.landmarks
    layout = find_layout(name)
    return input_for(with_landmarks(splits[0].samples, sources, layout), layout)
