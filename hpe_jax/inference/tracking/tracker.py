"""Following heads from frame to frame by the pose model's own re-crop, and numbering them."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from hpe_jax.geometry.boxes import centre_of, iou, size_of
from hpe_jax.inference.posing.detection import Detector, OwnDetector, find_heads
from hpe_jax.inference.posing.refinement import (
    Predictions,
    crops_round,
    misplacement,
    read_crops,
    refine,
)
from hpe_jax.inference.tracking.appearance import Look, scene_of
from hpe_jax.inference.tracking.smoothing import Smoother
from hpe_jax.weights.predictor import Predictor

_DETECT_EVERY_SECONDS = 0.25
# Frames correlate by less than these across a cut, and where something such as a head appears.
_CUT, _SUDDEN = 0.55, 0.97
# A head that was lost gets its number back if it is found this soon.
_MEMORY_SECONDS = 1.5
# It must be within so many heads of where it was heading, and so many more for each second.
_REACH, _REACH_A_SECOND = 0.7, 2.0
# A followed head that moves by a quarter of its size in a frame may change twice as much in looks.
# It must have moved in the frame before too: a jump from rest is another person in its place.
# So may one that overlaps another head by this much, since its crop shows parts of both.
_BRISK, _OVERLAP = 0.25, 0.1
_LEAST_SCORE = 0.5
# With a larger expected error a head's box wanders too. It is then dropped if it changes in looks,
# and gives way to any find that it touches.
_ADRIFT_DEG = 35
# Against a photo's, the odds that a find is a head: while one is lost, and while all are followed.
_LOST_ODDS, _SETTLED_ODDS = 2, 0.3
# A crop stays where it is up to this misplacement, so that a still head is read the same each time.
_STEADY = 0.4
_SETTLING_PASSES = 5
_VELOCITY_SECONDS = 0.15


@dataclass
class Track:
    number: int
    box: np.ndarray
    seen_at: float
    look: Look
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """In pixels a second."""
    last_step: float = math.inf
    """How far it moved last, in its own size."""
    crop: np.ndarray | None = None
    smoother: Smoother = field(default_factory=Smoother)

    def box_at(self, time: float) -> np.ndarray:
        return self.box + np.tile(self.velocity, 2) * (time - self.seen_at)

    def cost(
        self, time: float, box: np.ndarray, look: Look, was_shown: bool, overlaps: bool = False
    ) -> float:
        """Of taking a head for this one; infinite if it cannot be."""
        # It may have gone on, or have stopped.
        gaps = np.linalg.norm(centre_of(np.stack([self.box_at(time), self.box]) - box), axis=-1)
        reach = (_REACH + _REACH_A_SECOND * (time - self.seen_at)) * size_of(self.box).max()
        if gaps.min() > reach:
            return math.inf
        moved = min(self._step_to(box), self.last_step)
        most = 1 + time - self.seen_at + was_shown * min(moved / _BRISK + overlaps, 1)
        unlike = self.look.distance(look)
        return gaps[0] / reach + unlike if unlike < most else math.inf

    def move_to(self, time: float, box: np.ndarray) -> None:
        elapsed = max(time - self.seen_at, 1e-3)
        velocity = centre_of(box - self.box) / elapsed
        self.velocity += -math.expm1(-elapsed / _VELOCITY_SECONDS) * (velocity - self.velocity)
        self.box, self.seen_at, self.last_step = box, time, self._step_to(box)

    def _step_to(self, box: np.ndarray) -> float:
        return float(np.abs(box - self.box).max() / size_of(self.box).max())


class Tracker:
    def __init__(self, model: Predictor, detector: Detector | OwnDetector) -> None:
        self._model, self._detector = model, detector
        self._heads, self._numbers = Predictions.none(), itertools.count()
        self._shown: list[Track] = []
        self._known: list[Track] = []
        self._scene: np.ndarray | None = None
        self._detected_at = -math.inf

    def update(self, time: float, picture: np.ndarray) -> tuple[Predictions, list[Track]]:
        """The heads in the next frame, each with its track."""
        scene, before = scene_of(picture), len(self._shown)
        likeness = 0.0 if self._scene is None else float(self._scene @ scene)
        is_cut = likeness <= _CUT
        heads = self._followed(time, picture) if before and not is_cut else Predictions.none()
        is_due = time - self._detected_at >= _DETECT_EVERY_SECONDS or likeness < _SUDDEN
        if is_due or (heads.error_deg < _ADRIFT_DEG).sum() < max(before, 1):
            heads, self._detected_at = self._with_finds(heads, picture), time
        # A new shot begins with its first head, so that a few black frames do not end the old one.
        if len(heads.box) or not is_cut:
            self._scene, self._known = scene, [] if is_cut else self._known
        tracks = self._identified(time, picture, heads)
        self._settle(heads, tracks, picture)
        order = np.argsort([track.number for track in tracks]).astype(int)
        self._heads, self._shown = heads.take(order), [tracks[row] for row in order]
        return self._heads, self._shown

    def _followed(self, time: float, picture: np.ndarray) -> Predictions:
        """The last frame's heads, each read from a crop round where it should be by now."""
        model, tracks = self._model, self._shown
        crops = crops_round(model, np.array([t.box_at(time) for t in tracks]), self._heads.rotation)
        for track, crop in zip(tracks, crops, strict=True):
            if track.crop is None or misplacement(track.crop, crop, model.image_size) > _STEADY:
                track.crop = crop
        crops = np.array([track.crop for track in tracks])
        pictures = [picture] * len(tracks)
        heads = refine(model, pictures, crops, quick=True, least_score=_LEAST_SCORE / 2)
        kept = heads.score > _LEAST_SCORE
        for row in np.flatnonzero(heads.error_deg >= _ADRIFT_DEG).tolist():
            look = Look.of(picture, heads, row)
            kept[row] &= tracks[row].cost(time, heads.box[row], look, was_shown=True) < math.inf
        return heads.take(kept).distinct()

    def _with_finds(self, heads: Predictions, picture: np.ndarray) -> Predictions:
        """The followed heads, and the others that the detector finds."""
        model, is_held = self._model, heads.error_deg < _ADRIFT_DEG
        odds = _SETTLED_ODDS if len(heads.box) else 1
        odds = _LOST_ODDS if len(heads.box) < len(self._known) else odds
        held = heads.box[is_held]
        new = find_heads(model, self._detector, picture, held, quick=True, prior_odds=odds)
        stays = is_held | (iou(heads.box[:, None], new.box) == 0).all(1)
        return heads.take(stays).joined(new).distinct()

    def _settle(self, heads: Predictions, tracks: list[Track], picture: np.ndarray) -> None:
        """Read new heads until their crops stay put, or their first poses would jump."""
        model, rows = self._model, np.flatnonzero([track.crop is None for track in tracks])
        for _ in range(_SETTLING_PASSES):
            if not len(rows := rows[heads.error_deg[rows] < _ADRIFT_DEG]):
                break
            crops = crops_round(model, heads.box[rows], heads.rotation[rows])
            heads.put(rows, seen := read_crops(model, [picture] * len(rows), crops))
            for row, crop in zip(rows, crops, strict=True):
                tracks[row].crop, tracks[row].box = crop, heads.box[row].copy()
            best = crops_round(model, seen.box, seen.rotation)
            rows = rows[misplacement(crops, best, model.image_size) > _STEADY / 2]

    def _identified(self, time: float, picture: np.ndarray, heads: Predictions) -> list[Track]:
        """Each head's track: by the cheapest assignment to those remembered, or a new one."""
        # Imported here because it is slow to load.
        from scipy.optimize import linear_sum_assignment

        known, shown = self._known, {track.number for track in self._shown}
        seen = [(box, Look.of(picture, heads, row)) for row, box in enumerate(heads.box)]
        overlaps = (iou(heads.box[:, None], heads.box) > _OVERLAP).sum(1) > 1
        costs = np.reshape(
            [
                track.cost(time, *head, track.number in shown, overlaps[row])
                for row, head in enumerate(seen)
                for track in known
            ],
            (len(seen), len(known)),
        )
        matches = dict(zip(*linear_sum_assignment(costs.clip(max=1e3)), strict=True))
        expected, tracks = np.reshape([track.box_at(time) for track in known], (-1, 4)), []
        for row, (box, look) in enumerate(seen):
            if row in matches and costs[row, matches[row]] < math.inf:
                track = known[matches[row]]
                # Where heads overlap, a crop shows parts of both, and adrift it may show neither.
                is_alone = (np.delete(iou(box, expected), matches[row]) < _OVERLAP).all()
                if is_alone and heads.error_deg[row] < _ADRIFT_DEG:
                    track.look = look
                track.move_to(time, box)
            else:
                known.append(track := Track(next(self._numbers), box, time, look))
            tracks.append(track)
        # Only a frame without its head ends a track, however far apart the frames are.
        self._known = [track for track in known if time - track.seen_at < _MEMORY_SECONDS]
        return tracks
