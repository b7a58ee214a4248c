import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fakes import face, pose
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hpe_jax import testing
from hpe_jax.geometry.layouts import LAYOUTS
from hpe_jax.models import (
    GADS,
    GADSConfig,
    GADSHybrid,
    GeodesicLoss,
    ResNet,
    SixDRepNet,
    SixDRepNetConfig,
    convolution,
)
from hpe_jax.models.losses import pose_loss
from hpe_jax.models.outputs import REPRESENTATIONS, to_matrix

LAYOUT = LAYOUTS["68"]


def parameters(build):
    network = nnx.eval_shape(lambda: build(nnx.Rngs(0)))
    return sum(leaf.size for leaf in jax.tree.leaves(nnx.state(network, nnx.Param)))


@pytest.mark.parametrize(
    ("name", "count"),
    [("resnet18", 11_176_512), ("resnet34", 21_284_672), ("resnet50", 23_508_032)],
)
def test_resnet_sizes(name, count):
    assert parameters(lambda rngs: ResNet(name, rngs=rngs)) == count


def test_gads_sizes_are_the_papers():
    configs = [GADSConfig(decoder_layers=layers) for layers in (1, 2, 3, 4)]
    sizes = [parameters(lambda rngs, c=config: GADS(c, LAYOUT, rngs=rngs)) for config in configs]
    assert sizes[0] == 22_211
    assert [round(size / 1e6, 2) for size in sizes] == [0.02, 0.04, 0.06, 0.08]
    assert (
        round(parameters(lambda rngs: GADSHybrid(GADSConfig(), LAYOUT, rngs=rngs)) / 1e6, 2) == 0.05
    )


def test_bfloat16_stays_in_the_backbone():
    def run(images):
        network = SixDRepNet(SixDRepNetConfig("resnet18"), dtype=jnp.bfloat16, rngs=nnx.Rngs(0))
        return network(images), network.backbone.conv1(images), nnx.state(network, nnx.Param)

    rotation, inner, weights = jax.eval_shape(run, jnp.zeros((2, 32, 32, 3)))
    assert (rotation.shape, rotation.dtype, inner.dtype) == ((2, 3, 3), jnp.float32, jnp.bfloat16)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(weights)} == {"float32"}


@pytest.fixture(scope="module", params=["per-axis", "single"])
def gads(request):
    network = GADS(GADSConfig(normalise=request.param), LAYOUT, rngs=nnx.Rngs(0))
    return jax.jit(lambda points: network.landmarks(points[None]))


@settings(max_examples=30)
@given(testing.rotation_matrices(), st.integers(0, 99), st.floats(-2, 2), st.floats(-20, 20))
def test_gads_ignores_order_in_a_group_position_and_scale(gads, rotation, seed, power, shift):
    points, order = face(rotation), np.arange(68)
    for group in map(list, LAYOUT.groups.values()):
        order[group] = np.random.default_rng(seed).permutation(group)
    moved = (points[order] + shift * np.array([30, -20, 10])) * 10**power
    assert_allclose(gads(moved), gads(points), atol=1e-4)


def test_gads_does_not_ignore_which_group_a_point_is_in(gads):
    points = face(pose(20))
    assert np.abs(gads(points) - gads(points[::-1])).max() > 1e-3


def test_the_geodesic_loss_is_the_mean_angle():
    true = jnp.array([pose(0), pose(10)])
    assert_allclose(
        GeodesicLoss()(jnp.array([pose(30), pose(-80)]), true), np.radians(60), rtol=1e-6
    )


@pytest.mark.parametrize("output", REPRESENTATIONS)
@pytest.mark.parametrize("loss", ["geodesic", "mse", "mse+geodesic", "l1"])
def test_each_loss_is_zero_only_at_the_truth(output, loss):
    true = jnp.array([pose(140, 20, -10), pose(-5, -30, 60)])
    exact = REPRESENTATIONS[output].from_matrix(true)
    assert_allclose(to_matrix(exact, output), true, atol=1e-5)
    right, wrong = (pose_loss(loss, each, output, true)["pose"] for each in (exact, exact[::-1]))
    assert right < 1e-5 < 0.1 < wrong


@pytest.mark.parametrize(("side", "stride"), [(3, 1), (5, 2), (6, 2)])
def test_the_convolution_for_tiny_maps_has_the_plain_ones_values_and_gradients(side, stride):
    rng = np.random.default_rng(0)
    x, kernel = (rng.normal(size=s).astype("f4") for s in ((2, side, side, 4), (3, 3, 4, 5)))
    plain, quick = (
        jax.jit(jax.value_and_grad(lambda *a, f=f: jnp.sin(f(*a, stride)).sum(), (0, 1)))(x, kernel)
        for f in (convolution.convolve, convolution.convolve_tiny)
    )
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-4), quick, plain)
