import numpy as np
import pytest
from fakes import pose
from hypothesis import given
from numpy.testing import assert_allclose

from hpe_jax import testing
from hpe_jax.evaluation.bootstrap import intervals
from hpe_jax.evaluation.metrics import pose_errors, summarise


def errors(predicted, true, frontal=False):
    return summarise(pose_errors(pose(*predicted)[None], pose(*true)[None], frontal=frontal))


@pytest.mark.parametrize(("a", "b", "gap"), [(179, -179, 2), (0, 180, 180), (100, 80, 20)])
def test_yaw_wraps_and_half_a_turn_is_not_forgiven(a, b, gap):
    scores = errors([a], [b])
    expected = {"yaw": gap, "pitch": 0, "roll": 0, "mae": gap / 3, "geodesic": gap}
    expected |= {"left": gap, "down": 0, "front": gap, "maev": 2 * gap / 3}
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_frontal_benchmarks_take_the_other_solution_past_profile():
    scores = errors([100], [80], frontal=True)
    assert_allclose([scores["yaw"], scores["pitch"], scores["roll"]], [0, 180, 180], atol=1e-3)


@given(testing.rotation_matrices((1,)), testing.rotation_matrices((1,)))
def test_no_axis_turns_further_than_the_head(a, b):
    scores = summarise(pose_errors(a, b, frontal=False))
    assert max(scores[axis] for axis in ("left", "down", "front")) <= scores["geodesic"] + 1e-3
    assert summarise(pose_errors(a, a, frontal=False))["maev"] < 1e-4


def test_missed_samples_are_counted_and_in_no_mean():
    predicted = np.stack([pose(10), np.full((3, 3), np.nan)])
    scores = summarise(pose_errors(predicted, np.stack([pose(0)] * 2), frontal=True))
    assert (scores["count"], scores["missed"], scores["yaw"]) == (1, 1, pytest.approx(10))


def test_intervals_are_not_narrowed_by_copies_within_a_group():
    values = np.random.default_rng(0).normal(size=400)
    low, high = intervals({"x": values}, np.arange(400))["x"]
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert_allclose(intervals({"x": values.repeat(9)}, np.arange(400).repeat(9))["x"], [low, high])
    assert intervals({"x": values}, np.zeros(400)) is None
