"""The head's box: a square round the whole head, of the same size from every side."""

import numpy as np

from hpe_jax.geometry.boxes import square_at
from hpe_jax.geometry.face68 import reference_head

HEAD_CENTRE = np.array([0, -0.45, 0.75])
"""In the reference head's coordinates."""
HEAD_SIDE = 2.8
"""The box's side, in the reference head's units."""
HEAD_METRES = 0.25
"""The same for an average adult."""


def head_box_of(landmarks: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The boxes of heads with these (..., 68, 3) landmarks and poses as seen."""
    middle = landmarks.mean(-2)
    turned = reference_head() @ rotation.mT
    unit = ((landmarks - middle[..., None, :]) * turned).sum((-1, -2)) / (
        reference_head() ** 2
    ).sum()
    centre = middle + unit[..., None] * (rotation @ HEAD_CENTRE)
    return square_at(centre[..., :2], HEAD_SIDE * unit[..., None])
