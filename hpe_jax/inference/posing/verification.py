"""Asking the verifier whether finds are heads: before they are read, and once they are located."""

import numpy as np

from hpe_jax.geometry.boxes import size_of
from hpe_jax.geometry.crop import warp
from hpe_jax.geometry.head_box import upright_turn
from hpe_jax.inference.posing.batching import in_batches
from hpe_jax.inference.posing.refinement import Predictions
from hpe_jax.weights.predictor import Predictor

# A find is not read if the detector's and the verifier's odds multiply to less than this.
_HOPELESS = 0.05
# Finds that span this share of the picture are few, and too roughly boxed to be judged unread.
_LARGE = 0.3
# With odds this high, the verifier would hardly ever overrule the detector, or the pose model.
_SURE_FIND, _SURE_HEAD = 1.5, 1e4
# Nor is it asked where the pose model's odds are this low.
_NO_HEAD = 0.4


def odds_of(scores: np.ndarray) -> np.ndarray:
    return scores / (1 - scores + 1e-9)


def is_worth_reading(
    verifier: Predictor, picture: np.ndarray, boxes: np.ndarray, finds: np.ndarray
) -> np.ndarray:
    """Most weak finds are false, and the verifier takes a fifth of the pose model's time."""
    odds = odds_of(finds)
    is_weak = (odds < _SURE_FIND) & (size_of(boxes)[:, 0] < _LARGE * max(picture.shape))
    odds[is_weak] *= _odds(verifier, picture, verifier.crops_from(boxes[is_weak]))
    return odds > _HOPELESS


def verified_odds(verifier: Predictor, picture: np.ndarray, heads: Predictions) -> np.ndarray:
    """The pose model's odds that each is a head, times the verifier's on an upright crop of it."""
    odds = odds_of(heads.score)
    is_open = (odds > _NO_HEAD) & (odds < _SURE_HEAD)
    crops = verifier.crops_from(heads.box[is_open], upright_turn(heads.rotation[is_open]))
    odds[is_open] *= _odds(verifier, picture, crops)
    return odds


def _odds(verifier: Predictor, picture: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    def run(rows: np.ndarray) -> np.ndarray:
        crops = [warp(picture, each, verifier.image_size) for each in transforms[rows]]
        return verifier.predict({"images": np.stack(crops)})["score"]

    count = len(transforms)
    return odds_of(in_batches(run, count, verifier.batch_sizes)) if count else np.zeros(0)
