"""Following heads from frame to frame by the pose model's own re-crop."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from hpe_jax.geometry.boxes import centre_of, non_maximum_suppression, size_of
from hpe_jax.inference.posing.detection import SAME_HEAD, Detector, OwnDetector, find_heads
from hpe_jax.inference.posing.refinement import Predictions, crops_round, refine
from hpe_jax.inference.tracking.smoothing import Smoother
from hpe_jax.weights import Model

_DETECT_EVERY_SECONDS = 0.25
# A head that was lost gets its number back if it is found this soon, within two heads of its place.
_MEMORY_SECONDS = 1.5
_LEAST_SCORE, _SURE_SCORE = 0.5, 0.97


@dataclass
class Track:
    number: int
    box: np.ndarray
    seen_at: float
    smoother: Smoother = field(default_factory=Smoother)


class Tracker:
    def __init__(self, model: Model, detector: Detector | OwnDetector) -> None:
        self._model, self._detector = model, detector
        self._heads, self._numbers = Predictions.none(), itertools.count()
        self._tracks: list[Track] = []
        self._lost: list[Track] = []
        self._detected_at = -math.inf

    def update(self, time: float, picture: np.ndarray) -> tuple[Predictions, list[Track]]:
        """The heads in the next frame, each with its track."""
        heads, tracks = self._heads, self._tracks
        if tracks:
            crops = crops_round(self._model, heads.box, heads.rotation)
            heads = refine(
                self._model,
                [picture] * len(tracks),
                crops,
                quick=True,
                least_score=_LEAST_SCORE / 2,
            )
            kept = (heads.score > _LEAST_SCORE) & ~is_clothing(heads)
            # Where two tracks have run together, the older one goes on.
            kept[kept] = non_maximum_suppression(heads.box[kept], SAME_HEAD)
            self._lost += itertools.compress(tracks, ~kept)
            heads, tracks = heads.take(kept), list(itertools.compress(tracks, kept))
        self._lost = [track for track in self._lost if time - track.seen_at < _MEMORY_SECONDS]
        is_due = time - self._detected_at >= _DETECT_EVERY_SECONDS
        if is_due or not tracks or len(tracks) < len(self._tracks):
            new = find_heads(self._model, self._detector, picture, heads.box)
            new, self._detected_at = _without_known(new, heads), time
            new = new.take(~is_clothing(heads.joined(new))[len(tracks) :])
            heads = heads.joined(new)
            tracks = tracks + [self._track_at(box, time) for box in new.box]
        for track, box in zip(tracks, heads.box, strict=True):
            track.box, track.seen_at = box, time
        self._heads, self._tracks = heads, tracks
        return heads, tracks

    def _track_at(self, box: np.ndarray, time: float) -> Track:
        gaps = [np.abs(centre_of(track.box) - centre_of(box)).max() for track in self._lost]
        if gaps and min(gaps) < 2 * size_of(box).max():
            return self._lost.pop(int(np.argmin(gaps)))
        return Track(next(self._numbers), box, time)


def is_clothing(heads: Predictions) -> np.ndarray:
    """Which heads are doubtful, and lie where the trunk of a sure one must be."""
    centres, sides = centre_of(heads.box), size_of(heads.box).max(-1)
    across, down = ((centres[:, None] - centres) / sides[:, None]).transpose(2, 0, 1)
    is_sure = heads.score > _SURE_SCORE
    return ~is_sure & ((np.abs(across) < 1.5) & (down > 0.5) & (down < 3) & is_sure).any(1)


def _without_known(new: Predictions, known: Predictions) -> Predictions:
    """A find inside a followed head is that head; if surer, it puts `known` back on it."""
    centres, is_new = centre_of(new.box), np.ones(len(new.box), bool)
    for row, box in enumerate(known.box):
        inside = np.flatnonzero(is_new & ((centres > box[:2]) & (centres < box[2:])).all(1))[:1]
        is_new[inside] = False
        if (new.score[inside] > known.score[row]).any():
            known.put(np.array([row]), new.take(inside))
    return new.take(is_new)
