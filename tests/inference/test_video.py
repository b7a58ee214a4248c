import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from fakes import SAMPLE, SAMPLE_CENTRES, SAMPLE_YAWS, pose, write_video
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import hpe_jax
from hpe_jax import rotations
from hpe_jax.inference.tracking.appearance import Look
from hpe_jax.inference.tracking.smoothing import LOOK_AHEAD, Smoother
from hpe_jax.inference.tracking.tracker import Track
from hpe_jax.io.ahead import delayed
from hpe_jax.io.pictures import as_picture
from hpe_jax.io.video import timed_frames


def apart(a, b):
    return np.degrees(rotations.geodesic_distance(np.array(a), np.array(b)))


def test_tracks_keep_their_numbers_through_motion_and_a_short_absence():
    picture = as_picture(SAMPLE)
    frames = [np.roll(picture, 4 * step, 1) for step in range(20)]
    frames[8] = frames[9] = picture * 0
    results = list(hpe_jax.load().track((n / 25, frame) for n, frame in enumerate(frames)))
    assert [len(frame.heads) for frame in results] == [3] * 8 + [0] * 2 + [3] * 10
    yaws = [[h.yaw for h in sorted(f.heads, key=lambda h: h.track)] for f in results if f.heads]
    assert {head.track for frame in results for head in frame.heads} == {0, 1, 2}
    # The third is seen from behind.
    assert (np.ptp(yaws, axis=0)[np.argsort(yaws[0])] < (4, 4, 8)).all()
    assert_allclose(sorted(yaws[-1]), SAMPLE_YAWS, atol=12)


def test_still_heads_in_noise_do_not_wander_even_without_smoothing():
    rng, picture = np.random.default_rng(0), as_picture(SAMPLE)
    noisy = ((picture + rng.normal(0, 3, picture.shape)).clip(0, 255) for _ in range(12))
    frames = ((n / 25, frame.astype(np.uint8)) for n, frame in enumerate(noisy))
    results = hpe_jax.load().track(frames, smooth=False)
    angles = [[(head.yaw, head.pitch, head.roll) for head in frame.heads] for frame in results]
    assert np.std(angles, axis=0).max() < 0.3


def test_a_head_is_followed_through_a_full_turn_after_one_detection(real_data, monkeypatch):
    pytest.importorskip("moderngl")
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path(__file__).parents[2] / "scripts")])
    from sample_picture import portrait

    yaws = np.arange(0, 361, 6)
    renders = portrait(
        real_data / "avatars/White_M_1_Casual.glb", np.outer(yaws, (1, 0, 0, 1)), 200
    )
    frames = [rgba[..., :3] + (255 - rgba[..., 3:]) // 2 for rgba in renders]
    finds = iter([[(60, 60, 140, 140)]])
    estimator = hpe_jax.load(detector=lambda _: next(finds, []))
    heads = [
        f.heads[0] for f in estimator.track(zip(yaws / 150, frames, strict=True), smooth=False)
    ]
    assert {head.track for head in heads} == {0}
    assert apart([head.rotation for head in heads], [pose(yaw) for yaw in yaws]).max() < 20


def smooth(times, poses, delay=0):
    smoother = Smoother()
    added = (smoother.add(n, *pair) or n for n, pair in enumerate(zip(times, poses, strict=True)))
    return [*map(smoother.at, delayed(added, delay))]


@pytest.mark.parametrize("delay", [0, LOOK_AHEAD])
@pytest.mark.parametrize("rate", [10, 30, 120])
def test_smoothing_halves_jitter_and_lags_little_at_any_frame_rate(rate, delay):
    times, rng = np.arange(0, 6, 1 / rate), np.random.default_rng(0)
    noise = rotations.rotvec_to_matrix(np.radians(rng.normal(0, 0.5, (len(times), 3))))

    def errors(yaws):
        true = np.array(rotations.euler_to_matrix(np.outer(yaws, (1, 0, 0)), "yaw_first"))
        smoothed = smooth(times, np.array(noise @ true), delay)
        return apart(smoothed, true)[rate:].mean()

    assert errors(180 + 0 * times) < 0.5 * apart(noise, np.eye(3)).mean()
    assert errors(90 * times) < 3


@pytest.mark.parametrize(
    ("hertz", "delay"), [(1, 0), (2, 0), (4, 0), *((f, LOOK_AHEAD) for f in (0.25, 0.5, 1, 2, 4))]
)
def test_smoothing_keeps_a_small_nod_and_lags_under_a_frame(hertz, delay):
    times, rng = np.arange(150) / 30, np.random.default_rng(0)
    phases = 2 * np.pi * hertz * times
    turns = np.outer(3 * np.sin(phases), (1, 0, 0)) + rng.normal(0, 0.4, (150, 3))
    smoothed = smooth(times, Rotation.from_rotvec(turns, degrees=True).as_matrix(), delay)
    nods = Rotation.from_matrix(smoothed).as_rotvec(degrees=True)[30:, 0]
    wave = 2j * np.mean(nods * np.exp(-1j * phases[30:]))
    assert abs(wave) > 0.9 * 3 and abs(np.angle(wave)) < phases[1]


def test_smoothing_soon_forgets_a_first_frame_that_is_off():
    smoothed = smooth(np.arange(10) / 30, [pose(1.5), *[pose(0)] * 9])
    assert apart(smoothed[-1], pose(0)) < 0.2


@pytest.mark.parametrize(("look_ahead", "read"), [(None, 1), (True, 1 + LOOK_AHEAD)])
def test_own_frames_wait_only_if_asked_and_none_is_lost_to_an_error(look_ahead, read):
    def frames():
        for number in range(10):
            given.append(number)
            yield number / 30, scene_with((0, 360))
        raise OSError("unplugged")

    given, numbers = [], []
    results = hpe_jax.load().track(frames(), look_ahead=look_ahead)
    assert next(results).number == 0 and len(given) == read
    with pytest.raises(OSError, match="unplugged"):
        numbers.extend(frame.number for frame in results)
    assert numbers == [*range(1, 10)]


def test_only_a_followed_head_that_moves_briskly_may_change_much_in_looks():
    box, colours = np.array([0.0, 0, 100, 100]), np.zeros((3, 3, 3))
    track = Track(0, box, 0, Look(np.array([1.0, 0]), colours))
    changed = Look(np.array([0.7, 0.51**0.5]), colours)
    assert np.isfinite(track.cost(0.04, box + 25, changed, was_shown=True))
    assert np.isinf(track.cost(0.04, box + 25, changed, was_shown=False))
    assert np.isinf(track.cost(0.04, box + 1, changed, was_shown=True))
    track.move_to(0.04, box + 25)
    assert np.isfinite(track.cost(0.08, box + 50, changed, was_shown=True))
    track.move_to(0.08, box + 25)
    assert np.isinf(track.cost(0.12, box + 50, changed, was_shown=True))


def test_the_features_of_a_doubtful_reading_count_for_less():
    colours = np.zeros((3, 3, 3))
    look, changed = Look(np.array([1.0, 0]), colours), Look(np.array([0.7, 0.51**0.5]), colours)
    assert look.distance(changed._replace(error_deg=10)) == look.distance(changed) > 1
    assert look.distance(changed._replace(error_deg=30)) < 1


def scene_with(*heads):
    """The sample picture's heads, by their index and x, before a backdrop; later ones in front."""
    picture = as_picture(SAMPLE)
    frame = np.linspace(40, 220, 720).astype(np.uint8)[:, None] * np.ones((300, 1, 3), np.uint8)
    is_head = np.hypot(*np.indices((200, 200)) - 100) < 100
    for index, x in heads:
        head = picture[100:300, SAMPLE_CENTRES[index][0] - 100 :][:, :200]
        frame[50:250, x - 100 : x + 100][is_head] = head[is_head]
    return frame


def numbers_from_the_left(frames, rate=25):
    results = hpe_jax.load().track((n / rate, frame) for n, frame in enumerate(frames))
    return [[h.track for h in sorted(f.heads, key=lambda h: h.box[0])] for f in results]


def test_heads_that_cross_keep_their_numbers():
    numbers = numbers_from_the_left(scene_with((0, x), (1, 720 - x)) for x in range(120, 601, 12))
    assert len(numbers[0]) == 2 and numbers[-1] == numbers[0][::-1]
    assert {number for frame in numbers for number in frame} == {0, 1}


def test_a_second_out_of_sight_keeps_the_number_and_another_person_or_a_cut_does_not():
    one, other = scene_with((0, 360)), scene_with((1, 360))
    cut = np.where((other == scene_with()).all(-1, keepdims=True), 255 - other, other)
    numbers = numbers_from_the_left([one] * 2 + [scene_with()] * 25 + [one, other, other, cut])
    assert numbers == [[0]] * 2 + [[]] * 25 + [[0], [1], [1], [2]]


def test_a_head_that_appears_at_once_is_found_in_its_first_frame():
    frames = [scene_with((0, 120))] * 2 + [scene_with((0, 120), (1, 480))]
    assert numbers_from_the_left(frames) == [[0], [0], [0, 1]]


def test_frames_that_are_seconds_apart_keep_the_number_of_a_head_in_each():
    one = scene_with((0, 360))
    numbers = numbers_from_the_left([one, one, one, scene_with(), one], rate=0.5)
    assert numbers == [[0], [0], [0], [], [1]]


@pytest.mark.parametrize("turn_deg", [0, 90, -90, 180])
def test_a_phones_video_comes_upright_and_with_its_own_times(tmp_path, turn_deg):
    picture, times = as_picture(SAMPLE)[::4, ::4], [0.5, 0.52, 0.7, 1.9]
    frames = list(timed_frames(write_video(tmp_path / "a.mov", [picture] * 4, times, turn_deg)))
    assert_allclose([time for time, _ in frames], np.subtract(times, 0.5), atol=1e-3)
    assert np.abs(frames[0][1].astype(int) - picture).mean() < 4


def test_a_camera_is_read_until_it_stops_and_then_released(monkeypatch):
    class Camera:
        frames = iter([(True, np.full((4, 4, 3), (1, 2, 3), np.uint8)), (False, None)])
        read, release = frames.__next__, lambda _: released.append(True)

    released = []
    monkeypatch.setattr("cv2.VideoCapture", lambda _: Camera())
    frames = timed_frames(0)
    assert next(frames)[1][0, 0].tolist() == [3, 2, 1]
    with pytest.raises(OSError, match="camera 0: has stopped"):
        next(frames)
    assert released


@pytest.mark.parametrize("frames", [(60, 90), (228, 275), (815, 835), (924, 945)])
def test_long_hair_and_dark_clothes_give_no_second_track(real_data, frames):
    video = timed_frames(real_data / "videos/one-by-one-person-detection.mp4")
    heads = [frame.heads for frame in hpe_jax.load().track(islice(video, *frames))]
    assert {head.track for some in heads for head in some} == {0} and heads[-1]


def test_real_people_keep_a_track_each(real_data):
    video = real_data / "videos/head-pose-face-detection-female.gif"
    frames = [frame.heads for frame in hpe_jax.load().track(video)]
    assert {tuple(head.track for head in heads) for heads in frames} == {(0,)}
