"""The weights that a run starts from."""

import jax
from flax import nnx

from hpe_jax.io.urls import Name, is_folder
from hpe_jax.models.backbones import Backbone
from hpe_jax.training.optimizer import is_in
from hpe_jax.training.recipe import Recipe
from hpe_jax.weights import Model, ModelConfig, load_model, load_pretrained
from hpe_jax.weights.names import is_bundled
from hpe_jax.weights.tensors import Tensors, check_match, tensors_of


def first_model(
    recipe: Recipe, config: ModelConfig, init: Name | None, own: nnx.Module | None
) -> Model:
    abstract = Model(config, own).abstract
    if init is not None:
        return Model(config, own, load_model(init, abstract).tensors)
    if own is not None:
        return Model(config, own)
    pretrained, given = recipe.fitting.pretrained, {}
    if hasattr(abstract, "backbone") and pretrained.lower() != "none":
        given = _backbone_tensors(abstract.backbone, pretrained)

    # Compiled, so that only the weights that are not given are drawn.
    @jax.jit
    def drawn(key: jax.Array) -> Tensors:
        tensors = tensors_of(config.build(nnx.Rngs(key)))
        return {name: tensor for name, tensor in tensors.items() if name not in given}

    return Model(config, None, given | drawn(jax.random.key(recipe.fitting.seed)))


def _backbone_tensors(backbone: Backbone, source: str) -> Tensors:
    """From its makers, from a file, or from another model."""
    if not is_model(source):
        loaded = load_pretrained(backbone, None if source.lower() == "imagenet" else source)
        return {f"backbone.{name}": tensor for name, tensor in tensors_of(loaded).items()}
    tensors = {k: t for k, t in load_model(source).tensors.items() if is_in(k, ["backbone"])}
    check_match(tensors, {f"backbone.{k}": t for k, t in tensors_of(backbone).items()}, source)
    return tensors


def is_model(name: str) -> bool:
    return is_bundled(name) or (name.lower() not in ("imagenet", "none") and is_folder(name))
