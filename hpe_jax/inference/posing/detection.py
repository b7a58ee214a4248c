"""Finding heads: the detector proposes boxes, and the pose model and the verifier check them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from hpe_jax.geometry.boxes import (
    centre_of,
    is_same_head,
    is_within,
    non_maximum_suppression,
    size_of,
    square_at,
)
from hpe_jax.geometry.exposure import exposure_gain
from hpe_jax.geometry.head_box import LARGEST, SMALLEST
from hpe_jax.inference.posing.refinement import Predictions, close_crops, read_boxes, refine
from hpe_jax.inference.posing.verification import is_worth_reading, odds_of, verified_odds
from hpe_jax.weights.predictor import Predict, Predictor, Usage

MOST_HEADS = 1000
DETECT_SIZE = 384
_LEAST_FIND = 0.25
# A head is where the pose model's odds times the verifier's are above the first of these, or
# without a verifier, where its odds times the detector's are above the second.
_LEAST_VERIFIED, _LEAST_ODDS = 150, 50
# A find with a larger expected error, or whose head proves so many times larger, is read again
# from a box so many times as wide.
_PARTIAL_DEG, _GROWN, _WIDER = 25, 1.4, 1.8
# What a find of the user's own detector counts as.
_OWN_FIND = 0.9
# Each copy of the picture is this many times smaller than the one before. A large one is slow to
# search, so the step from it is wider; the sizes of head that the two find still overlap.
_STEP, _WIDE_STEP = 2, 3
# Pictures are padded to these shares of their long side, so that few shapes are compiled.
_ASPECTS = (7 / 12, 3 / 4, 1)
_BORDER = 8
# Only pictures darker than this are brightened: in others, that loses a few heads.
_DIM_LEVEL = 80.0
_NO_BOXES = np.zeros((0, 4))

OwnDetector = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Detector:
    """Looks at a picture scaled to a long side of `size`, and at smaller copies of that."""

    model: Predictor
    verifier: Predictor | None = None
    size: int = DETECT_SIZE
    least_score: float = _LEAST_FIND

    def __call__(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Head boxes and their scores, the surest first."""
        copies, zooms, borders = zip(*_pyramid(picture, self.size), strict=True)
        boxes, scores = [], []
        tables = self.model.run(_finds, copies)
        for table, zoom, border in zip(map(np.asarray, tables), zooms, borders, strict=True):
            table = table[table[:, 0] > self.least_score]
            boxes.append((square_at(table[:, 1:3], table[:, 3:]) - border) / zoom)
            scores.append(table[:, 0])
        box, score = np.concatenate(boxes), np.concatenate(scores)
        order = np.argsort(-score)
        order = order[(is_within(box, picture) & (size_of(box)[:, 0] > 0.8 * SMALLEST))[order]]
        order = order[non_maximum_suppression(box[order])]
        return box[order], score[order]


def detect_size_for(long_side: int) -> int:
    """A size at which heads of 48 px are found in a photo, unless it is over 4,608 px long."""
    return DETECT_SIZE * min(math.ceil(long_side * SMALLEST / 48 / DETECT_SIZE), 3)


def find_heads(
    model: Predictor,
    detector: Detector | OwnDetector,
    picture: np.ndarray,
    known: np.ndarray = _NO_BOXES,
    quick: bool = False,
    prior_odds: float = 1.0,
) -> Predictions:
    """The heads that the networks believe in, where no `known` head box has the find."""
    if isinstance(detector, Detector):
        (boxes, finds), verifier = detector(picture), detector.verifier
    else:
        finds, verifier = np.full(len(boxes := detector(picture)), _OWN_FIND), None
    # Some candidates are no heads, but never so many.
    if len(boxes) > 2 * MOST_HEADS:
        raise ValueError(f"shows about {len(boxes)} heads, and the limit is {MOST_HEADS}")
    is_new = np.asarray(~is_same_head(boxes[:, None], known).any(1))
    if verifier:
        is_new[is_new] = is_worth_reading(verifier, picture, boxes[is_new], finds[is_new])
    boxes, finds = boxes[is_new], finds[is_new]
    if not len(boxes):
        return Predictions.none()
    pictures = [picture] * len(boxes)
    if isinstance(detector, Detector):
        heads = refine(model, pictures, close_crops(model, boxes), quick=quick, least_score=0.5)
        # Of a head in shadow or on a dark ground, the detector finds only the lit part.
        has_grown = size_of(heads.box)[:, 0] > _GROWN * size_of(boxes)[:, 0]
        is_partial = (heads.score > 0.5) & (has_grown | (heads.error_deg > _PARTIAL_DEG))
        if not quick and len(rows := np.flatnonzero(is_partial)):
            wider = square_at(centre_of(boxes[rows]), _WIDER * size_of(boxes[rows]))
            again = refine(model, pictures[: len(rows)], close_crops(model, wider), least_score=0.5)
            heads.put_surer(rows, again, _PARTIAL_DEG / 2)
    else:
        heads = read_boxes(model, pictures, boxes, quick=quick)
    if verifier:
        margin = verified_odds(verifier, picture, heads) / _LEAST_VERIFIED
    else:
        margin = odds_of(heads.score) * odds_of(finds) / _LEAST_ODDS
    heads = heads.take(prior_odds * margin > 1).distinct()
    if (count := len(known) + len(heads.box)) > MOST_HEADS:
        raise ValueError(f"shows {count} heads, and the limit is {MOST_HEADS}")
    return heads


def _finds(_: Usage, predict: Predict, copies: Sequence[Any]) -> list[Any]:
    """For each copy, the score, centre and side of every cell."""
    tables = []
    for copy in copies:
        found = predict({"images": copy[None]})
        columns = [found["score"][..., None], found["centre"], found["side"][..., None]]
        tables.append(copy.__array_namespace__().concat(columns, axis=-1).reshape(-1, 4))
    return tables


def _pyramid(picture: np.ndarray, size: int) -> list[tuple[np.ndarray, np.ndarray, int]]:
    """Each copy, on black and lit, with its zoom for each edge of a box and its border."""
    extent, copies = np.array(picture.shape[1::-1]), []
    shares = np.take(_ASPECTS, np.searchsorted(_ASPECTS, extent / extent.max() - 1e-9))
    second = size / (_WIDE_STEP if size >= _WIDE_STEP * DETECT_SIZE else _STEP)
    levels = np.arange(math.ceil(math.log(second / LARGEST, _STEP)) + 1)
    for side in (size, *map(round, second / _STEP**levels)):
        width, height = (extent * side / extent.max()).round().clip(1).astype(int).tolist()
        picture = _shrunk(picture, width, height)
        # In the last copy, a head can be larger than the picture.
        border = _BORDER if side <= LARGEST else 0
        columns, rows = (-(-(np.ceil(shares * side - 1e-6) + 2 * border) // 16) * 16).astype(int)
        copy = np.zeros((rows, columns, 3), np.uint8)
        copy[border : border + height, border : border + width] = picture
        # Every few pixels are enough to tell the exposure by.
        sample = copy[None, :: side // 64 + 1, :: side // 64 + 1].astype(np.float32)
        if (gain := exposure_gain(sample, _DIM_LEVEL).item()) > 1:
            copy = cv2.convertScaleAbs(copy, alpha=gain)
        copies.append((copy, np.tile((width, height) / extent, 2), border))
    return copies


def _shrunk(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """By the mean of up to 16 samples a pixel, so that the cost does not grow with the picture."""
    for factor in (4, 2):
        if picture.shape[1] > 0.9 * factor * width:
            picture = cv2.resize(picture, (factor * width // 2, factor * height // 2))
    return cv2.resize(picture, (width, height))
