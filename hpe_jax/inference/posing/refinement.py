"""Reading heads with a model that locates them: each pass gives the next its crop."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import NamedTuple, Self

import numpy as np
from cv2 import Rodrigues

from hpe_jax.geometry.boxes import box_of, centre_of, non_maximum_suppression, size_of, square_at
from hpe_jax.geometry.crop import (
    crop_transform,
    inverse_transform,
    transform_landmarks,
    transform_rotation,
    warp,
)
from hpe_jax.geometry.face68 import MIRROR, reference_head
from hpe_jax.geometry.head_box import HEAD_SIDE, LEAN_DEG, head_squares, upright_turn
from hpe_jax.inference.posing.batching import in_batches
from hpe_jax.weights.names import DEFAULT_MODEL
from hpe_jax.weights.opening import open_model
from hpe_jax.weights.predictor import Predictor

# The relative sizes of a head's views. Every other one is mirrored, and their errors partly cancel.
_ZOOMS = (1.0, 0.9)
# By the number of views: the most rounds, and how much the reading that placed the views counts.
_MOST_ROUNDS, _EARLIER = {1: 3, 2: 2}, {1: 0.5, 2: 0.15}
# A head with a larger expected error is tried again: from a close crop, and upside down.
_DOUBTFUL_DEG = 18
# A crop is well placed if the head is this near to its middle and to the size that the model likes.
_SHIFT, _ZOOM = 0.06, 0.12
# A find is a part of a surer head, such as an ear or a lens of sunglasses, if it is within this
# share of that one's side from its centre, and that one is so many times as wide.
_ON_HEAD, _PART = 0.4, 2.5

# In JAX, a model that is opened again compiles again.
_open_once = cache(open_model)


class Predictions(NamedTuple):
    """A row for each head, in the pixels of its picture."""

    rotation: np.ndarray
    box: np.ndarray
    """Round the whole head."""
    landmarks: np.ndarray
    score: np.ndarray
    error_deg: np.ndarray
    features: np.ndarray
    """The network's, which tell how the head looks."""

    @classmethod
    def of_poses(cls, rotation: np.ndarray, face_boxes: np.ndarray) -> Self:
        """For a model that gives nothing but poses."""
        unknown = np.full(len(rotation), np.nan)
        side = (
            size_of(face_boxes).max(-1, keepdims=True)
            * HEAD_SIDE
            / size_of(box_of(reference_head())).max()
        )
        return cls(
            rotation,
            square_at(centre_of(face_boxes), side),
            np.full((len(rotation), 68, 3), np.nan),
            unknown,
            unknown,
            np.zeros((len(rotation), 0)),
        )

    @classmethod
    def none(cls) -> Self:
        return cls(
            *(np.zeros((0, *shape), np.float32) for shape in ((3, 3), (4,), (68, 3), (), (), (0,)))
        )

    def joined(self, other: Self) -> Self:
        if not (len(self.box) and len(other.box)):
            return self if len(self.box) else other
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))

    def distinct(self) -> Self:
        """One reading of each head, the one that scores highest, in the order of their scores."""
        order = np.argsort(-self.score, kind="stable")
        heads = self.take(order[non_maximum_suppression(self.box[order])])
        if len(heads.box) < 2:
            return heads
        centres, sides = centre_of(heads.box), size_of(heads.box)[:, :1]
        is_on = np.linalg.norm(centres[:, None] - centres, axis=-1) < _ON_HEAD * sides.T
        return heads.take(~np.tril(is_on & (_PART * sides < sides.T)).any(1))

    def put(self, rows: np.ndarray, other: Self) -> None:
        for column, values in zip(self, other, strict=True):
            column[rows] = values

    def put_surer(self, rows: np.ndarray, other: Self, most_deg: np.ndarray | float) -> None:
        """The same, only where the other reading expects less error than this."""
        is_surer = other.error_deg < most_deg
        self.put(rows[is_surer], other.take(is_surer))


def read_crops(
    model: Predictor, pictures: Sequence[np.ndarray], transforms: np.ndarray
) -> Predictions:
    """One pass over a crop of each picture."""
    size = model.image_size

    def run(rows: np.ndarray) -> object:
        return model.predict(
            {"images": np.stack([warp(pictures[i], transforms[i], size) for i in rows])}
        )

    seen, back = in_batches(run, len(transforms), model.batch_sizes), inverse_transform(transforms)
    centre = back[..., :2] @ (size * (seen["centre"][..., None] + 0.5)) + back[..., 2:]
    side = size * seen["side"] * np.hypot(back[:, 0, 0], back[:, 0, 1])
    in_crop = size * (seen["landmarks"] + np.array((0.5, 0.5, 0), np.float32))
    landmarks = transform_landmarks(back, in_crop, MIRROR)
    return Predictions(
        transform_rotation(back, seen["rotation"]).astype(np.float32),
        square_at(centre[..., 0], side[:, None]),
        landmarks,
        seen["score"],
        seen["error_deg"],
        seen["features"],
    )


def crops_round(
    model: Predictor,
    boxes: np.ndarray,
    rotation: np.ndarray | None = None,
    clockwise_deg: float = 0.0,
    flip: bool = False,
) -> np.ndarray:
    """The crops that the model reads best, for heads in these boxes and, if known, poses."""
    angle = np.zeros(len(boxes)) if rotation is None else upright_turn(rotation)
    centre, side = head_squares(boxes, rotation, model.usage.head_crop, model.usage.face_crop)
    turn = (-angle if flip else angle) + clockwise_deg
    return crop_transform(centre, side, model.image_size, turn, flip)


def close_crops(model: Predictor, boxes: np.ndarray) -> np.ndarray:
    """As if each head faced the camera. In a wide crop, a face can be taken for a back."""
    return crops_round(model, boxes, np.broadcast_to(np.eye(3), (len(boxes), 3, 3)))


def refine(
    model: Predictor,
    pictures: Sequence[np.ndarray],
    transforms: np.ndarray,
    *,
    quick: bool = False,
    least_score: float = 0.0,
) -> Predictions:
    """Read each crop, and then the model's views of the head in it, again if they were off it.

    `quick` reads one crop, never mirrored, and only where the first crop was off. A crop that
    scores under `least_score` is not followed further.
    """
    found, rows = read_crops(model, pictures, transforms), np.arange(len(transforms))
    for number in range(_MOST_ROUNDS[model.usage.views]):
        heads = found.take(rows)
        best = crops_round(model, heads.box, heads.rotation)
        goes_on = heads.score >= least_score
        if quick or number:
            goes_on &= misplacement(transforms, best, model.image_size) > 1
        if not goes_on.any():
            break
        rows, transforms = rows[goes_on], best[goes_on]
        some = [pictures[row] for row in rows.tolist()]
        if quick:
            found.put(rows, read_crops(model, some, transforms))
        else:
            heads = heads.take(goes_on)
            views = _mean_of_views(model, some, heads, flip=number * model.usage.views % 2 == 0)
            found.put(rows, _blend(views, heads, _EARLIER[model.usage.views]))
    return found


def read_boxes(
    model: Predictor, pictures: Sequence[np.ndarray], boxes: np.ndarray, *, quick: bool = False
) -> Predictions:
    """The head in each picture's box, whether that is round the face or round the whole head."""
    if (locator := locator_of(model)) is not model:
        return read_located(model, pictures, read_boxes(locator, pictures, boxes))
    heads = refine(model, pictures, model.crops_from(boxes), quick=quick)
    if not model.usage.face_crop:
        return heads

    def try_again(crops: Callable[[np.ndarray], np.ndarray], margin: float) -> None:
        if len(rows := np.flatnonzero(heads.error_deg > _DOUBTFUL_DEG)):
            again = refine(model, [pictures[i] for i in rows.tolist()], crops(rows), quick=quick)
            heads.put_surer(rows, again, margin * heads.error_deg[rows])

    try_again(lambda rows: close_crops(model, heads.box[rows]), 1)
    # Most heads are upright, so a reading upside down must be clearly surer.
    try_again(lambda rows: model.crops_from(boxes[rows], clockwise_deg=180), 0.8)
    return heads


def locator_of(model: Predictor) -> Predictor:
    """What finds heads for a model: itself, if it can."""
    return model if model.usage.finds_heads else _open_once(DEFAULT_MODEL)


def read_located(
    model: Predictor, pictures: Sequence[np.ndarray], located: Predictions
) -> Predictions:
    """The model's views of heads that another has read, averaged with that one's reading."""
    return with_locator(model, [_mean_of_views(model, list(pictures), located, flip=True)], located)


def with_locator(
    model: Predictor, readings: list[Predictions], located: Predictions
) -> Predictions:
    """The mean of the model's readings, in which its locator's has the share that it is given."""
    views = reduce(_blend, readings)._replace(score=located.score, features=located.features)
    return _blend(views, located, model.usage.locator_share / (1 - model.usage.locator_share))


def _mean_of_views(
    model: Predictor, pictures: list[np.ndarray], heads: Predictions, flip: bool
) -> Predictions:
    centres, sizes = centre_of(heads.box), size_of(heads.box)
    crops = [
        crops_round(
            model, square_at(centres, zoom * sizes), heads.rotation, flip=flip != bool(number)
        )
        for number, zoom in enumerate(_ZOOMS[: model.usage.views])
    ]
    views = read_crops(model, pictures * len(crops), np.concatenate(crops))
    return reduce(_blend, map(views.take, np.arange(len(views.box)).reshape(len(crops), -1)))


def _blend(a: Predictions, b: Predictions, weight: float = 1.0) -> Predictions:
    """The surer counts for more, and `b` by `weight`. Disagreement adds to the expected error."""
    share = weight * a.error_deg**2 / (weight * a.error_deg**2 + b.error_deg**2)
    turns = np.array(
        [Rodrigues(turn)[0].ravel() for turn in (a.rotation.mT @ b.rotation).astype(float)]
    )
    parts = np.array([Rodrigues(turn)[0] for turn in share[:, None] * turns], np.float32)
    rotation, gap = a.rotation @ parts, np.linalg.norm(turns, axis=1)
    box, landmarks, score, error, features = (
        x + ((y - x).T * share).T for x, y in zip(a[1:], b[1:], strict=True)
    )
    spread = np.degrees(gap) * np.sqrt(share * (1 - share))
    return Predictions(rotation, box, landmarks, score, np.hypot(error, spread), features)


def misplacement(crops: np.ndarray, best: np.ndarray, size: int) -> np.ndarray:
    """How far crops are from the best ones, mirrored or not, in multiples of what is tolerated."""
    change = best[..., :2] @ np.linalg.inv(crops[..., :2])
    down = change[..., 1, 0], change[..., 1, 1]
    middle = change @ (size / 2 - crops[..., 2:]) + best[..., 2:]
    shift = np.abs(middle[..., 0] / size - 0.5).max(-1) / _SHIFT
    zoom = np.abs(np.log(np.hypot(*down))) / _ZOOM
    turn = np.abs(np.degrees(np.arctan2(*down))) / LEAN_DEG
    return np.max([shift, zoom, turn], 0)
