"""Refusing a setting that a run would ignore."""

from dataclasses import asdict
from typing import Any

from hpe_jax.training.own_parts import OwnParts
from hpe_jax.training.recipe import Recipe

_SQUARE_CROP = {"crop_scale", "crop_side", "crop_margins"}
_OFF = {"layer_decay": 1, "outer_rate": 1, "accumulate": 1, "keep_pictures": "auto"}


def with_changes(base: Recipe, settings: dict[str, Any], own: OwnParts, fine_tunes: bool) -> Recipe:
    """The recipe with these settings, each of which must take effect."""
    recipe, given = base.replace(**settings), settings.keys()
    if "epochs" in given and "steps" not in given:
        recipe = recipe.replace(steps=None)
    if given & _SQUARE_CROP and "crop" not in given:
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
        ({"workers"}, now["keep_pictures"] == "memory", "--keep-pictures memory"),
        ({"keep_pictures"}, recipe.picture is None, "a recipe that reads no pictures"),
        ({"locator_share"}, now.get("finds_heads"), "--finds-heads"),
        ({"class_name"}, own.network, "your own network"),
        ({"loss"}, "rotation" not in recipe.kind.LABELS, "a detector or verifier"),
        (asdict(recipe.optimizer).keys() - {"average_decay"}, own.optimizer, "your own optimizer"),
    )
    # Turning a setting off is no mistake.
    turned_on = {name for name in given if now[name] and now[name] != _OFF.get(name)}
    for names, is_so, what in rules:
        if is_so and (unused := sorted(names & turned_on)):
            raise ValueError(f"--{unused[0].replace('_', '-')} does not apply with {what}")
    return recipe
