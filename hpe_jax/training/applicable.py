"""Refusing a setting that a run would ignore."""

from dataclasses import asdict
from typing import Any

from hpe_jax.training.own_parts import OwnParts
from hpe_jax.training.recipe import Recipe

_SQUARE_CROP = {"crop_scale", "crop_side", "crop_margins"}


def with_changes(base: Recipe, settings: dict[str, Any], own: OwnParts, fine_tunes: bool) -> Recipe:
    """The recipe with these settings, each of which must take effect."""
    recipe, before = base.replace(**settings), base.settings()
    changed = {name for name, value in recipe.settings().items() if value != before[name]}
    if "epochs" in changed and "steps" not in changed:
        recipe = recipe.replace(steps=None)
    if changed & _SQUARE_CROP and "crop" not in changed:
        recipe = recipe.replace(crop="square")

    now, has_backbone = recipe.settings(), hasattr(recipe.network, "backbone")
    # Random first weights are what a network without a backbone has anyway.
    pretrained = {"pretrained"} if now["pretrained"].lower() != "none" or fine_tunes else set()
    rules = (
        ({"epochs"}, now["steps"], "--steps"),
        ({"warmup"}, now["schedule"] == "constant", "a constant schedule"),
        ({"drop_epochs", "drop_factor"}, now["schedule"] != "constant", "a one-cycle schedule"),
        (_SQUARE_CROP, now.get("crop") == "published", "--crop published"),
        (pretrained, fine_tunes, "--init"),
        (pretrained | {"layer_decay"}, not has_backbone, "a network without a backbone"),
        ({"precision"}, own.network and now["precision"] == "bfloat16", "your own network"),
        ({"class_name"}, own.network, "your own network"),
        ({"loss"}, "rotation" not in recipe.kind.LABELS, "a detector"),
        (asdict(recipe.optimizer).keys() - {"average_decay"}, own.optimizer, "your own optimizer"),
    )
    for names, is_so, what in rules:
        # Turning a setting off is no mistake.
        if is_so and (unused := sorted(name for name in names & changed if now[name])):
            raise ValueError(f"--{unused[0].replace('_', '-')} does not apply with {what}")
    return recipe
