import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
import scipy.io
from fakes import SAMPLE

import hpe_jax
from hpe_jax.data.head_boxes import with_head_boxes
from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.boxes import iou, square_at
from hpe_jax.inference.posing.refinement import read_boxes
from hpe_jax.inference.posing.verification import is_worth_reading, odds_of, verified_odds
from hpe_jax.io.pictures import as_picture
from hpe_jax.weights.opening import open_model

HEAD, BACK, NOTHING = (110, 110, 290, 290), (670, 110, 850, 290), (290, 0, 390, 100)


def test_of_weak_finds_only_those_on_heads_are_read():
    boxes, finds = np.array([HEAD, BACK, NOTHING, NOTHING], float), np.array([0.26] * 3 + [0.9])
    worth = is_worth_reading(open_model("head-verifier"), as_picture(SAMPLE), boxes, finds)
    assert worth.tolist() == [True, True, False, True]


def test_the_verifier_decides_where_the_pose_model_is_in_doubt():
    picture, boxes = as_picture(SAMPLE), np.array([HEAD, BACK, NOTHING], float)
    heads = read_boxes(open_model("compact360"), [picture] * 3, boxes)
    heads = heads._replace(box=boxes, score=np.full(3, 0.9))
    odds = verified_odds(open_model("head-verifier"), picture, heads) / odds_of(heads.score)
    assert odds[0] > 20 and odds[1] > 20 and odds[2] < 0.1


def test_a_small_find_on_a_face_is_part_of_it_and_one_beside_it_is_a_head():
    heads = read_boxes(open_model("compact360"), [as_picture(SAMPLE)], np.array([HEAD], float))
    eye, corner = heads.landmarks[0, 36, :2], heads.box[0, :2] + 15
    boxes = np.vstack([heads.box, square_at(np.array([eye, corner]), 30)])
    three = heads.take([0, 0, 0])._replace(box=boxes, score=np.array([0.99, 0.9, 0.8]))
    assert three.distinct().score.tolist() == [0.99, 0.8]


def test_sunglasses_give_no_further_heads(real_data):
    for number in (20, 84, 108, 138):
        file = real_data / f"AFLW2000/image{number:05}.jpg"
        picture = as_picture(file).copy()
        points = scipy.io.loadmat(file.with_suffix(".mat"))["pt3d_68"].T[:, :2]
        plain, width = hpe_jax.load()(picture), np.ptp(points[:, 1]) / 3
        for eye in (points[36:42], points[42:48]):
            cv2.ellipse(picture, (eye.mean(0), (width, 0.8 * width), 0), (10, 10, 12), -1)
        assert len(hpe_jax.load()(picture)) == len(plain) > 0


@pytest.mark.parametrize("name", [None, "None"])
def test_heads_are_found_without_a_verifier(name):
    estimator = pickle.loads(pickle.dumps(hpe_jax.load(verifier=name)))
    assert estimator.detector == replace(hpe_jax.load().detector, verifier=None)
    assert len(estimator(SAMPLE)) == 3


def test_real_heads_are_found_from_behind(real_data):
    heads = with_head_boxes(open_dataset(f"panoptic:{real_data / 'panoptic'}"))
    backs = heads.select(heads.seen_rotations()[:, 2, 2] < 0)
    found = hpe_jax.load().batch(map(backs.original, range(len(backs))))
    missed = [
        all(iou(np.array(head.box), box) < 0.3 for head in some)
        for some, box in zip(found, backs["head_box"], strict=True)
    ]
    assert len(missed) > 80 and sum(missed) <= 3
