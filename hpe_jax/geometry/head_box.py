"""The head's box: a square round the whole head, of the same size from every side."""

import numpy as np

from hpe_jax.geometry.boxes import centre_of, size_of, square_at
from hpe_jax.geometry.face68 import reference_head

HEAD_CENTRE = np.array([0, -0.45, 0.75])
"""In the reference head's coordinates."""
HEAD_SIDE = 2.8
"""The box's side, in the reference head's units."""
HEAD_METRES = 0.25
"""The same for an average adult."""
SMALLEST, LARGEST = 12, 48
"""The sides in pixels of the heads that the detector finds. Larger ones are in smaller copies."""
FALSE_FIND_CROP = 2.6
"""A picture that is cut out round a false find is so many times as wide as it."""
LEAN_DEG = 15
"""A crop is turned until the head leans no more than this in it."""
# The middle of a close crop, from the head's centre.
_TO_FACE = np.array([0, 0.42, -0.6])


def head_box_of(landmarks: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The boxes of heads with these (..., 68, 3) landmarks and poses as seen."""
    middle = landmarks.mean(-2)
    turned = reference_head() @ rotation.mT
    unit = ((landmarks - middle[..., None, :]) * turned).sum((-1, -2)) / (
        reference_head() ** 2
    ).sum()
    centre = middle + unit[..., None] * (rotation @ HEAD_CENTRE)
    return square_at(centre[..., :2], HEAD_SIDE * unit[..., None])


def head_squares(
    boxes: np.ndarray, poses: np.ndarray | None, wide: float, close: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The centres and sides of crops of `wide` heads, closing to `close` ones where a face shows.

    From behind, the pose is told by the hair's outline, the neck and the shoulders.
    """
    centres, sides = centre_of(boxes), size_of(boxes).max(-1)
    if poses is None or close is None:
        return centres, wide * sides
    # From 1 at 75° from the camera to 0 at 125°.
    shows = np.interp(poses[:, 2, 2], (-0.57, 0.26), (0, 1))
    moved = centres + (shows * sides / HEAD_SIDE)[:, None] * (poses[:, :2] @ _TO_FACE)
    return moved, sides * (wide + shows * (close - wide))


def upright_turn(poses: np.ndarray) -> np.ndarray:
    """The clockwise turn, in degrees, after which each head leans by `LEAN_DEG` at most."""
    across, down = poses[:, 0, 1], poses[:, 1, 1]
    lean = np.degrees(np.arctan2(across, down))
    # Seen from straight above or below, a head has no upright.
    return (lean - lean.clip(-LEAN_DEG, LEAN_DEG)) * (3 * np.hypot(across, down) - 1).clip(0, 1)
