"""The Deep Set and the attention, against their equations in NumPy."""

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose
from scipy.special import softmax

from hpe_jax.models import DeepSet, GroupAttention
from hpe_jax.training import RECIPES
from hpe_jax.weights.folder import load_config


def with_random_weights(build):
    layer, rng = nnx.eval_shape(build), np.random.default_rng(0)
    shapes = nnx.state(layer, nnx.Param)
    nnx.update(layer, jax.tree.map(lambda x: rng.normal(size=x.shape).astype(x.dtype), shapes))
    return layer


def linear(layer, x):
    return x @ np.asarray(layer.kernel[...]) + np.asarray(layer.bias[...])


@pytest.mark.parametrize("early", [False, True])
def test_the_deep_set_in_both_orders(early):
    layer = with_random_weights(
        lambda: DeepSet((3, 8, 4), abs, max_before_activation=early, rngs=nnx.Rngs(0))
    )
    points = np.random.default_rng(1).normal(size=(2, 5, 3)).astype(np.float32)
    encoded = linear(layer, points)
    pooled = abs(encoded.max(1)) if early else abs(encoded).max(1)
    assert_allclose(
        jax.jit(lambda x: layer(x))(points), abs(linear(layer.decoder.layers[0], pooled)), atol=1e-5
    )


def test_attention_head_by_head():
    layer = with_random_weights(lambda: GroupAttention(6, 2, rngs=nnx.Rngs(0)))
    x = np.random.default_rng(1).normal(0, 0.3, (2, 5, 6)).astype(np.float32)
    q1, q2, k1, k2, v1, v2 = np.split(linear(layer.qkv, x), 6, -1)
    heads = [softmax(q @ k.mT / np.sqrt(3), -1) @ v for q, k, v in ((q1, k1, v1), (q2, k2, v2))]
    expected = linear(layer.out, np.concatenate(heads, -1))
    assert_allclose(jax.jit(lambda x: layer(x))(x), expected, atol=1e-5)


def test_the_published_recipes_have_the_papers_order_and_stored_models_their_own():
    assert not any(RECIPES[name].network.max_before_activation for name in ("gads", "gads-hybrid"))
    assert load_config("gads-68").network.max_before_activation
