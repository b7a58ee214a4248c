import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

from hpe_jax.models import product
from hpe_jax.models.backbones import build_backbone
from hpe_jax.weights import load_pretrained


def abstract(name, stages=None):
    return nnx.eval_shape(lambda: build_backbone(name, stages=stages, rngs=nnx.Rngs(0)))


@pytest.mark.parametrize(("stages", "shape"), [(None, (56, 84)), (2, (112, 112))])
def test_pretrained_features_are_those_of_hugging_faces_pytorch_model(stages, shape):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    theirs = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    theirs.encoder.layer = theirs.encoder.layer[:stages]
    images = np.random.default_rng(0).normal(size=(2, *shape, 3)).astype(np.float32)
    with torch.no_grad():
        wanted = theirs(torch.tensor(images).permute(0, 3, 1, 2)).last_hidden_state[:, 1:]
    ours = load_pretrained(abstract("dinov2-small", stages))
    maps = nnx.jit(type(ours).feature_maps)(ours, images)
    assert_allclose(maps.reshape(wanted.shape), wanted, atol=2e-3)


def test_the_base_model_opens_a_pytorch_checkpoint_of_its_shape(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(num_hidden_layers=1, image_size=518, patch_size=14)
    (theirs := transformers.Dinov2Model(config).eval()).save_pretrained(tmp_path)
    images = np.random.default_rng(0).normal(size=(1, 28, 28, 3)).astype(np.float32)
    with torch.no_grad():
        wanted = theirs(torch.tensor(images).permute(0, 3, 1, 2)).last_hidden_state[:, 1:].mean(1)
    ours = load_pretrained(abstract("dinov2-base", 1), tmp_path / "model.safetensors")
    assert_allclose(nnx.jit(type(ours).__call__)(ours, images), wanted, atol=1e-4)


def test_a_size_that_the_patch_does_not_divide_and_too_many_blocks_are_refused():
    with pytest.raises(ValueError, match="that 14 divides, got 100"):
        nnx.eval_shape(lambda net: net(jnp.zeros((1, 100, 100, 3))), abstract("dinov2-small", 1))
    with pytest.raises(ValueError, match="has 12 stages"):
        abstract("dinov2-small", 13)


def test_the_quick_product_has_the_plain_ones_values_and_gradients():
    rng = np.random.default_rng(0)
    # Small whole numbers are exact in bfloat16.
    a, b, weights = (rng.integers(-4, 5, s).astype(np.float32) for s in ((5, 7), (7, 3), (5, 3)))
    plain, quick = (
        jax.jit(jax.value_and_grad(lambda a, b, f=f: (f(a, b) * weights).sum(), (0, 1)))(a, b)
        for f in (jnp.matmul, product.rounded_product_for_cpu)
    )
    jax.tree.map(assert_allclose, quick, plain)
