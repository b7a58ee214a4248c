"""Giving each source of training data what the recipe's network needs of it."""

import os
from collections.abc import Sequence

from hpe_jax.data.head_boxes import with_head_boxes
from hpe_jax.data.landmarks import has_landmarks, input_for, with_landmarks
from hpe_jax.data.teacher import model_labelled
from hpe_jax.evaluation.predict import with_inputs
from hpe_jax.evaluation.protocols import Split
from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.io.layout_files import find_layout
from hpe_jax.training.recipe import Recipe
from hpe_jax.weights import ModelConfig, load_model
from hpe_jax.weights.names import DEFAULT_MODEL


def labelled(split: Split, recipe: Recipe, teacher: str | os.PathLike[str] | None) -> Split:
    samples, labels = split.samples, recipe.kind.LABELS
    if not samples.has_heads and "head_box" not in labels:
        raise ValueError(f"{samples.source}: only models that locate heads learn from scenes")
    has_enough = "rotation" not in labels and samples.has_head_boxes
    if samples.has_poses or not samples.has_heads or has_enough:
        return split
    if teacher is None or not (model := load_model(teacher)).kind.locates:
        raise ValueError(
            f"{samples.source}: has no poses; name a model like compact360 as --teacher to label it"
        )
    # The heads that a teacher doubts are those that a model most needs to learn to find.
    keeps_doubted = "head_box" in labels and samples.has_head_boxes
    return split._replace(samples=model_labelled(samples, model, keeps_doubted=keeps_doubted))


def for_training(split: Split, config: ModelConfig, landmarks: Sequence[str]) -> Split:
    if "head_box" in config.kind.LABELS:
        # A labelled box may be round the face. Data without poses has its boxes round the head.
        samples = split.samples
        needs_locator = samples.has_poses and not (samples.teacher or has_landmarks(samples).all())
        locator = load_model(DEFAULT_MODEL) if needs_locator else None
        return split._replace(samples=with_head_boxes(samples, locator))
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
