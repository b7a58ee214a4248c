import json

import numpy as np
import pytest
from fakes import write_picture

from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.boxes import iou


def person(picture, **points):
    keypoints = np.zeros((17, 3))
    for name, xy in points.items():
        keypoints[int(name[1:])] = (*xy, 2)
    return {"image_id": picture, "keypoints": keypoints.ravel().tolist()}


def test_heads_get_boxes_from_the_front_the_side_and_behind(tmp_path):
    write_picture(tmp_path / "val2017/a.jpg", (400, 200))
    people = [
        person(1, p0=(60, 70), p1=(70, 62), p2=(50, 62), p3=(85, 66), p4=(35, 66)),
        person(1, p0=(165, 70), p1=(172, 62), p3=(206, 66)),
        person(1, p3=(295, 66), p4=(345, 66), p5=(265, 130), p6=(375, 130)),
        person(1, p15=(9, 9)),
        person(2, p3=(9, 9), p4=(40, 9)),
    ]
    images = [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "absent.jpg"}]
    labels = tmp_path / "person_keypoints_val2017.json"
    labels.write_text(json.dumps({"images": images, "annotations": people}))
    heads = open_dataset(f"coco:{tmp_path}")
    true = np.array([(x - 40, 20, x + 40, 100) for x in (60, 200, 320)])
    assert (iou(heads["box"], true) > 0.8).all() and len(heads.notes) == 2
    labels.write_text("[]")
    with pytest.raises(ValueError, match="not COCO's keypoints"):
        open_dataset(f"coco:{tmp_path}")
