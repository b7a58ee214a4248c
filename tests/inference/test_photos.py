import cv2
import matplotlib.cbook
import numpy as np
import pytest
import scipy.io
from fakes import SAMPLE, SAMPLE_CENTRES, SAMPLE_YAWS, pose
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

import hpe_jax
from hpe_jax import rotations
from hpe_jax.geometry.boxes import (
    box_of,
    centre_of,
    iou,
    is_same_head,
    non_maximum_suppression,
    square_at,
)
from hpe_jax.inference.posing.batching import LANDMARK_BATCHES, in_batches
from hpe_jax.io.pictures import as_picture
from hpe_jax.weights import Model

PORTRAIT = matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)


@pytest.fixture(scope="module")
def estimator():
    return hpe_jax.load()


def apart(a, b):
    return np.degrees(rotations.geodesic_distance(a, b))


def from_the_left(heads):
    return sorted(heads, key=lambda head: head.box[0])


def test_heads_are_found_from_the_front_the_side_and_behind(estimator):
    heads = from_the_left(estimator(SAMPLE))
    assert_allclose([head.yaw for head in heads], SAMPLE_YAWS, atol=12)
    assert_allclose([centre_of(np.array(head.box)) for head in heads], SAMPLE_CENTRES, atol=15)
    assert all(0.5 < head.score <= 1 and 0 < head.error_deg < 30 for head in heads)
    assert all(head.landmarks.shape == (68, 3) for head in heads)


def test_a_batch_gives_what_single_calls_give(estimator):
    boxes = [[(110, 110, 290, 290)], None]
    given, found = estimator.batch(iter([SAMPLE, PORTRAIT]), boxes)
    assert_allclose(given[0].rotation, estimator(SAMPLE, boxes[0])[0].rotation, atol=1e-6)
    assert_allclose(found[0].box, estimator(PORTRAIT)[0].box, atol=1e-3)
    with pytest.raises(ValueError, match="several pictures"):
        estimator.batch(SAMPLE)


def test_a_half_lit_head_on_black_is_found_whole(estimator, real_data):
    file = real_data / "AFLW2000/image00604.jpg"
    face = box_of(scipy.io.loadmat(file.with_suffix(".mat"))["pt3d_68"].T)
    (head,) = estimator(file)
    assert iou(np.array(head.box), face) > 0.25 and head.box[3] - head.box[1] > face[3] - face[1]


def test_a_small_head_in_a_large_photo_is_found(estimator):
    photo = np.full((2000, 3000, 3), 90, np.uint8)
    photo[900:1020, 1400:1502] = cv2.resize(
        as_picture(PORTRAIT), (102, 120), interpolation=cv2.INTER_AREA
    )
    (head,) = estimator(photo)
    assert head.box[2] - head.box[0] < 3000 / 32


@pytest.mark.parametrize("width", [190, 230, 270, 310])
def test_no_size_of_head_falls_between_a_large_photos_copies(estimator, width):
    # The finest copy finds the head in portraits up to 270 px wide, and the next from 200.
    photo = np.full((800, 4000, 3), 90, np.uint8)
    portrait = cv2.resize(as_picture(PORTRAIT), (width, width * 120 // 102))
    photo[200 : 200 + len(portrait), 1400 : 1400 + width] = portrait
    assert len(estimator(photo)) == 1


@pytest.mark.parametrize("across", [3, 5, 8])
def test_every_head_on_a_sheet_of_portraits_is_found(estimator, across):
    tile = cv2.resize(as_picture(PORTRAIT)[:460, 30:490], (128, 128), interpolation=cv2.INTER_AREA)
    assert len(estimator(np.tile(tile, (2, across, 1)))) == 2 * across


def test_a_blank_or_tiny_picture_has_no_head(estimator):
    for shape in ((300, 400, 3), (1, 1, 3), (2, 5000, 3)):
        assert estimator(np.full(shape, 128, np.uint8)) == []


def test_sizes_from_filling_the_frame_to_a_25th_of_it(estimator):
    photo = as_picture(PORTRAIT)
    (head,) = estimator(photo)
    (close,) = estimator(photo[60:360, 130:400])
    wide = np.full((480, 640, 3), 90, np.uint8)
    zoom = 640 / 25 / (head.box[2] - head.box[0])
    small = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    wide[200 : 200 + len(small), 300 : 300 + small.shape[1]] = small
    (far,) = estimator(wide)
    assert apart(close.rotation, head.rotation) < 5 and apart(far.rotation, head.rotation) < 15


def test_any_box_round_the_face_or_the_head_gives_the_same_pose(estimator):
    (head,) = estimator(PORTRAIT)
    face = box_of(head.landmarks)
    boxes = [head.box, face, face + 15, square_at(centre_of(face), 140), (-20, -20, 480, 480)]
    heads = estimator(PORTRAIT, boxes)
    assert_allclose([head.box for head in heads], boxes)
    assert max(apart(other.rotation, head.rotation) for other in heads) < 2


def test_a_mirrored_or_turned_photo_gives_the_mirrored_or_turned_head(estimator):
    photo = as_picture(SAMPLE)[:, :400]
    box = [(110, 110, 290, 290)]
    leaning = cv2.warpAffine(photo, cv2.getRotationMatrix2D((200, 200), 40, 1), (400, 400))
    (head,), (mirrored,), (turned,) = (estimator(p, box) for p in (photo, photo[:, ::-1], leaning))
    assert apart(mirrored.rotation, head.rotation * np.outer((-1, 1, 1), (-1, 1, 1))) < 5
    assert apart(turned.rotation, pose(0, 0, -40) @ head.rotation) < 5
    assert_allclose(400 - mirrored.landmarks[45, 0], head.landmarks[36, 0], atol=6)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_head_on_its_side_or_upside_down_is_found_and_read(estimator, quarters):
    photo = as_picture(PORTRAIT)
    (head,), (turned,) = estimator(photo), estimator(np.rot90(photo, quarters).copy())
    assert apart(turned.rotation, pose(0, 0, -90 * quarters) @ head.rotation) < 5


def test_the_back_of_a_head_in_a_given_box_is_read_upside_down(estimator):
    photo, box = as_picture(SAMPLE)[:, 560:], [(110, 110, 290, 290)]
    (head,), (turned,) = estimator(photo, box), estimator(photo[::-1, ::-1], box)
    assert apart(turned.rotation, pose(0, 0, 180) @ head.rotation) < 10


def test_a_tenth_of_the_light_gives_the_same_pose(estimator):
    photo = as_picture(PORTRAIT)
    (head,), (dark,) = estimator(photo), estimator(photo // 10)
    assert apart(dark.rotation, head.rotation) < 4


@pytest.mark.parametrize("kind", ["exif", "RGBA", "CMYK", "L", "16-bit", "webp", "heic"])
def test_a_photo_in_any_usual_form_gives_the_same_pose(estimator, tmp_path, kind):
    image, path = Image.open(PORTRAIT), tmp_path / "é b.JPG"
    if kind == "exif":
        (exif := Image.Exif())[0x0112] = 6
        image.rotate(90, expand=True).save(path, exif=exif, quality=95)
    elif kind == "16-bit":
        cv2.imwrite(str(path := tmp_path / "a.png"), as_picture(image)[..., ::-1] * np.uint16(257))
    elif kind in ("webp", "heic"):
        image.save(path := tmp_path / f"a.{kind}", quality=95)
    else:
        image.convert(kind).save(path := tmp_path / "a.tiff")
    (clean,), (by_path,), (by_pil,) = map(estimator, (PORTRAIT, path, Image.open(path)))
    assert apart(by_path.rotation, clean.rotation) < (4 if kind == "L" else 1)
    assert apart(by_path.rotation, by_pil.rotation) < 0.5


def test_a_large_jpeg_gives_in_its_own_pixels_what_its_array_gives(estimator, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    large = Image.open(PORTRAIT).resize((3414, 4001)).rotate(90, expand=True)
    large.save(path := tmp_path / "large.jpg", exif=exif)
    (ours,), (whole,) = (estimator(image, fov=60) for image in (path, as_picture(path)))
    assert apart(ours.rotation, whole.rotation) < 1
    assert_allclose(ours.box, whole.box, atol=20)
    assert_allclose(ours.landmarks, whole.landmarks, atol=20)
    assert_allclose(ours.position, whole.position, atol=0.01)


def test_a_picture_past_the_limit_is_refused_from_its_header(estimator, tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 20000 20000 255\n")
    with pytest.raises(ValueError, match="limit of 150 megapixels"):
        estimator(tmp_path / "huge.pgm")
    with pytest.raises(ValueError, match="limit is 1000"):
        estimator(SAMPLE, [(0, 0, 9, 9)] * 1001)


def test_a_lens_turns_the_pose_into_the_cameras_frame_and_places_the_head(estimator):
    box = [(670, 110, 850, 290)]
    (plain,), (seen,) = estimator(SAMPLE, box), estimator(SAMPLE, box, fov=90)
    (calibrated,) = estimator(SAMPLE, box, intrinsics=(480, 480, 480, 200))
    off_axis = np.degrees(np.arctan(280 / 480))
    assert apart(seen.rotation, pose(off_axis) @ plain.rotation) < 1.5
    assert_allclose(calibrated.rotation, seen.rotation, atol=1e-5)
    # The head's box is 175 px wide, and stands for 25 cm.
    assert plain.position is None
    assert_allclose(seen.position, np.array([280, 0, 480]) * 0.25 / 175, atol=0.08)
    for bad in (
        {"fov": 1.2},
        {"intrinsics": (1, 1, 0.5, 0.5)},
        {"fov": 60, "intrinsics": np.eye(3)},
    ):
        with pytest.raises(ValueError, match=r"field of view|intrinsics"):
            estimator(SAMPLE, box, **bad)


def test_any_function_can_be_the_detector_and_its_false_finds_are_dropped():
    (head,) = hpe_jax.load(detector=lambda _: [(420, 150, 520, 280), (5, 5, 60, 60)])(SAMPLE)
    assert abs(head.yaw - SAMPLE_YAWS[1]) < 12


@pytest.mark.parametrize("name", ["gads-68", "gads-hybrid"])
def test_landmark_models_run_from_pictures(estimator, name):
    heads, wanted = (from_the_left(model(SAMPLE)) for model in (hpe_jax.load(name), estimator))
    assert max(apart(a.rotation, b.rotation) for a, b in zip(heads, wanted, strict=True)) < 8


def test_many_faces_in_one_picture_get_the_poses_that_each_gets_alone(estimator):
    hybrid, picture = hpe_jax.load("gads-hybrid"), as_picture(SAMPLE)
    faces = np.array([head.landmarks for head in estimator(picture)])
    alone = [hybrid.from_landmarks(face, image=picture).rotation for face in faces]
    many = hybrid.from_landmarks(np.tile(faces, (70, 1, 1)), image=picture)
    assert_allclose(many.rotation, np.tile(alone, (70, 1, 1)), atol=1e-4)


def test_the_mesh_model_says_that_it_cannot():
    with pytest.raises(ValueError, match="gives 68"):
        hpe_jax.load("gads-mesh")(SAMPLE)


@given(st.integers(1, 5000), st.sampled_from([Model.batch_sizes, LANDMARK_BATCHES]))
def test_batches_cover_every_input_once_in_the_given_sizes(count, sizes):
    def run(rows):
        assert len(rows) in sizes
        return rows

    assert in_batches(run, count, sizes).tolist() == list(range(count))


@given(st.lists(st.tuples(*[st.integers(1, 30)] * 3), min_size=1, max_size=20))
def test_distinct_boxes_do_not_overlap_and_every_other_has_an_earlier_one(squares):
    squares = np.array(squares, float)
    boxes = square_at(squares[:, :2], squares[:, 2:])
    kept, same = non_maximum_suppression(boxes), is_same_head(boxes[:, None], boxes)
    assert (same == same.T).all() and same.diagonal().all()
    assert (np.tril(same, -1)[:, kept].any(1) == ~kept).all()


def test_a_face_is_part_of_its_head_and_a_neighbour_or_a_distant_head_is_not():
    others = np.array([(25, 40, 75, 90), (55, 0, 155, 100), (5, 75, 25, 95)])
    assert is_same_head(np.array([0, 0, 100, 100]), others).tolist() == [True, False, False]
