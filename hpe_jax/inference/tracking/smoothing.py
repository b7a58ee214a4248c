"""A filter on rotations that takes out jitter and leaves movement."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np
from cv2 import Rodrigues

LOOK_AHEAD = 8
"""With so many later frames, the filter has no lag."""
# Jitter is measured, but never taken to be more than these deviations about one axis at these
# frame rates: at a low one, quick movement looks like it.
_RATES, _MOST_JITTER = (10, 24), np.radians((0.6, 2.0))
# What is assumed until there are frames to measure it on.
_FIRST_JITTER = math.radians(1.5)
# A variance under this many times the jitter's is no movement.
_JITTER_MARGIN = 2.0
# The fourth difference. It passes noise, and little of any movement that a head can make.
_HIGH_PASS = np.array([1, -4, 6, -4, 1]) / math.sqrt(70)
# The weight of the newest frame in the mean of the jitter.
_JITTER_SHARE = 0.04


class Smoother:
    """For one track. About each axis, a pose moves towards the mean of those round it by the share
    of their variance that is jitter, as in the adaptive Wiener filter (Lee 1980).
    """

    def __init__(self) -> None:
        self._poses: deque[tuple[int, np.ndarray]] = deque(maxlen=2 * LOOK_AHEAD + 1)
        self._jitter, self._measurements, self._time = np.full(3, _FIRST_JITTER**2), 1, -math.inf

    def add(self, frame: int, time: float, rotation: np.ndarray) -> None:
        """The pose measured in the next frame that shows the head, at `time` seconds."""
        most = np.interp(1 / max(time - self._time, 1e-3), _RATES, _MOST_JITTER)
        self._poses.append((frame, rotation.astype(float)))
        self._time = time
        if len(self._poses) >= len(_HIGH_PASS):
            latest = _turns(self._poses[-3][1], list(self._poses)[-len(_HIGH_PASS) :])
            square = np.minimum((_HIGH_PASS @ latest) ** 2, (3 * most) ** 2)
            self._measurements += 1
            self._jitter += max(_JITTER_SHARE, 1 / self._measurements) * (square - self._jitter)
        if len(self._poses) > 1:
            self._jitter = np.minimum(self._jitter, most**2)

    def at(self, frame: int) -> np.ndarray:
        """The smoothed pose in a frame after which at most `LOOK_AHEAD` were added."""
        turns = _turns(rotation := dict(self._poses)[frame], self._poses)
        share = np.minimum(_JITTER_MARGIN * self._jitter / (turns.var(0) + 1e-18), 1)
        # Squared, so that a small movement keeps its size.
        return Rodrigues(share**2 * turns.mean(0))[0] @ rotation


def _turns(start: np.ndarray, poses: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
    return np.array([Rodrigues(pose @ start.T)[0].ravel() for _, pose in poses])
