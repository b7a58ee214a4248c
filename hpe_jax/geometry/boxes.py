"""Axis-aligned boxes, `(x0, y0, x1, y1)`."""

import numpy as np

_SAME_HEAD = 0.55


def box_of(points: np.ndarray) -> np.ndarray:
    """The tightest box round (..., n, 2 or 3) points."""
    return np.concatenate([points[..., :2].min(-2), points[..., :2].max(-2)], -1)


def centre_of(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def size_of(boxes: np.ndarray) -> np.ndarray:
    """Width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def square_at(centre: np.ndarray, side: np.ndarray | float) -> np.ndarray:
    return np.concatenate([centre - side / 2, centre + side / 2], -1)


def box_of_head_picture(image: np.ndarray) -> np.ndarray:
    """The face's box in a picture that is a crop of one head: its central two thirds."""
    return np.tile(image.shape[1::-1], 2) * np.array([1, 1, 5, 5]) / 6


def is_proper(boxes: np.ndarray) -> np.ndarray:
    """Which boxes are finite and not empty."""
    return np.asarray(np.isfinite(boxes).all(-1) & (boxes[..., 2:] > boxes[..., :2]).all(-1))


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union. Leading axes broadcast."""
    both = _shared_area(a, b)
    return both / (size_of(a).prod(-1) + size_of(b).prod(-1) - both)


def is_same_head(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether most of the smaller box lies in the other, unless it is a far smaller one."""
    areas = size_of(a).prod(-1), size_of(b).prod(-1)
    return _shared_area(a, b) > _SAME_HEAD * np.maximum(np.minimum(*areas), np.maximum(*areas) / 4)


def non_maximum_suppression(boxes: np.ndarray) -> np.ndarray:
    """Which boxes are kept if each one that is kept drops the later ones of the same head."""
    kept = np.ones(len(boxes), bool)
    for index in range(len(boxes) - 1):
        if kept[index]:
            kept[index + 1 :] &= ~is_same_head(boxes[index], boxes[index + 1 :])
    return kept


def is_within(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Which boxes are at least partly in the picture."""
    return np.asarray(((boxes[..., 2:] > 0) & (boxes[..., :2] < image.shape[1::-1])).all(-1))


def _shared_area(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.asarray(sides.clip(0).prod(-1))
