"""From Panoptic's 3D faces and bodies, in centimetres, to each camera's labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hpe_jax import rotations
from hpe_jax.geometry.boxes import box_of
from hpe_jax.geometry.camera import Camera, ray_rotation
from hpe_jax.geometry.face68 import reference_head

# Corners of the brows, eyes, nose and mouth, the lower lip and the chin.
_RIGID = [17, 21, 22, 26, 36, 39, 42, 45, 31, 35, 48, 54, 57, 8]
_SURE = 0.1
_FEWEST_POINTS = 6
# Midway between the ears, in the reference head's coordinates.
_CENTRE = np.array([0, -0.3, 0.75])
_HEAD_CM = 10.0
# Pairs of joints, and the radius of the flesh round them: head, neck, trunk, shoulders, arms.
_NECK, _NOSE, _EARS = 0, 1, (16, 18)
_LIMBS = (
    (*_EARS, 8),
    (_NOSE, _NECK, 6),
    (3, 6, 8),
    (9, 12, 8),
    (_NECK, 2, 10),
    (3, 9, 6),
    (3, 4, 5),
    (9, 10, 5),
    (4, 5, 4),
    (10, 11, 4),
)
_MOST_COVERED = 1 / 3
# Evenly spread points in the unit disc.
_TURNS = np.arange(48)
_DISC = np.sqrt((_TURNS + 0.5) / len(_TURNS))[:, None] * np.stack(
    [np.cos(2.4 * _TURNS), np.sin(2.4 * _TURNS), 0 * _TURNS], -1
)


class Head(NamedTuple):
    """In world coordinates."""

    rotation: np.ndarray
    centre: np.ndarray
    fitted: np.ndarray
    """The reference head's landmarks, moved onto this face."""
    measured: np.ndarray
    """The dataset's sure landmarks within the jaw line, and the fitted ones elsewhere."""


def fit_head(points: np.ndarray, scores: np.ndarray) -> Head | None:
    """The similarity from the reference head to the sure rigid points, if there are enough."""
    sure = (scores > _SURE) & np.isfinite(points).all(-1)
    if sure[_RIGID].sum() < _FEWEST_POINTS:
        return None
    fit = rotations.align(reference_head()[_RIGID], points[_RIGID], sure[_RIGID])
    rotation, scale, translation = map(np.asarray, fit)
    if scale <= 0:
        return None
    fitted, centre = (scale * p @ rotation.T + translation for p in (reference_head(), _CENTRE))
    # The jaw line is a silhouette, so its triangulated points can be centimetres off the face.
    sure[:17] = False
    return Head(rotation, centre, fitted, np.where(sure[:, None], points, fitted))


def view_head(head: Head, camera: Camera, image: np.ndarray) -> dict[str, Any] | None:
    """The labels in one camera, or None unless the face's box is wholly in the picture."""
    fitted, measured = camera.from_world(head.fitted), camera.from_world(head.measured)
    # Far off the axis the distortion polynomial folds back, and would project into the picture.
    if (np.linalg.norm(fitted[:, :2], axis=1) >= 1.2 * fitted[:, 2]).any():
        return None
    box = box_of(camera.project(fitted))
    if (box[:2] < 0).any() or (box[2:] > image.shape[1::-1]).any():
        return None
    middle = fitted.mean(0)
    ray = ray_rotation(middle)
    depth = (measured - middle) @ ray[:, 2] * camera.focal_length / middle[2]
    landmarks = np.column_stack([camera.project(measured), depth])
    return {
        "rotation": camera.rotation @ head.rotation,
        "box": box,
        "ray": ray,
        "landmarks": landmarks,
    }


def is_hidden(
    head: Head, camera: Camera, others: Sequence[Head], bodies: Sequence[np.ndarray]
) -> bool:
    """Whether other people, taken as chains of spheres, cover over a third of the head."""
    spheres = [np.append(other.centre, _HEAD_CM)[None] for other in others]
    for joints in bodies:
        sure = joints[:, 3] > _SURE
        # Faces and bodies do not always share ids, so the head's own body is found by position.
        near = np.linalg.norm(joints[:, :3] - head.centre, axis=1) < (1.6 * _HEAD_CM)
        if not (near & sure)[[_NOSE, *_EARS]].any():
            spheres += [
                np.column_stack([np.linspace(joints[a, :3], joints[b, :3], 8), np.full(8, radius)])
                for a, b, radius in _LIMBS
                if sure[a] and sure[b]
            ]
    if not spheres:
        return False
    world, radii = np.split(np.concatenate(spheres), [3], 1)
    centres, target = camera.from_world(world), camera.from_world(head.centre)
    sights = target + _HEAD_CM * _DISC @ ray_rotation(target).T
    along = centres @ (sights / np.linalg.norm(sights, axis=1, keepdims=True)).T
    blocks = (centres**2).sum(1, keepdims=True) - along**2 < radii**2
    blocks &= (along > 0) & (along < np.linalg.norm(target))
    return bool(blocks.any(0).mean() > _MOST_COVERED)
