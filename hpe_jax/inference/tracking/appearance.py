"""How heads and scenes look, to tell whether two frames show the same one."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.geometry.crop import crop_transform, warp
from hpe_jax.inference.posing.refinement import Predictions

# The distances at which two looks are of different people.
_FEATURE_DISTANCE, _COLOUR_DISTANCE = 0.2, 0.3
# Features follow the pose that is read, so past this expected error they count for less.
_SURE_DEG = 15


class Look(NamedTuple):
    """A pose network's features tell shapes apart, but are trained to ignore colour."""

    features: np.ndarray
    colours: np.ndarray
    """The logarithms of the mean colours of 3 × 3 parts of the head."""
    error_deg: float = 0.0

    @classmethod
    def of(cls, picture: np.ndarray, heads: Predictions, row: int) -> Self:
        box, features = heads.box[row], heads.features[row]
        middle = crop_transform(centre_of(box), 0.6 * size_of(box).max(), 12)
        parts = warp(picture, middle, 12).reshape(3, 4, 3, 4, 3).mean((1, 3))
        return cls(features / np.linalg.norm(features), np.log(parts + 20), heads.error_deg[row])

    def distance(self, other: Self) -> float:
        """1 where they begin to look like two people."""
        change = self.colours - other.colours
        # A change of exposure counts for half.
        colour = np.sqrt(np.square(change - change.mean() / 2).mean()) / _COLOUR_DISTANCE
        doubt = max(self.error_deg, other.error_deg, _SURE_DEG) / _SURE_DEG
        shape = (1 - self.features @ other.features) / (_FEATURE_DISTANCE * doubt)
        return float(np.hypot(colour, shape))


def scene_of(picture: np.ndarray) -> np.ndarray:
    """A thumbnail, as a unit vector that exposure does not change."""
    thumbnail = cv2.resize(cv2.resize(picture, (64, 48)), (8, 6), interpolation=cv2.INTER_AREA)
    centred = thumbnail.ravel() - thumbnail.mean()
    return centred / max(np.linalg.norm(centred), 1e-6)
