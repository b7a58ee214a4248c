"""A filter on rotations that takes out jitter and leaves movement."""

import math
from collections import deque

import numpy as np
from cv2 import Rodrigues

# The cut-off for a still head.
_STILL_HZ = 0.3
# Jitter is measured, but never taken to be more than these deviations about one axis at these
# frame rates: at a low one, quick movement looks like it.
_RATES, _MOST_JITTER = (10, 24), np.radians((0.6, 2.0))
# What is assumed until there are frames to measure it on.
_FIRST_JITTER = math.radians(1.5)
# A difference whose mean square is under this many times the jitter's is no movement.
_JITTER_MARGIN = 2.75
# The third difference of the turns between frames. It passes noise, and little of any movement
# that a head can make.
_HIGH_PASS = np.array([1, -3, 3, -1]) / math.sqrt(70)
# The weight of the newest frame in the means of the jitter and of the difference.
_JITTER_SHARE, _DIFFERENCE_SHARE = 0.04, 0.15


class Smoother:
    """For one track. About each axis it follows the measured pose by the share of their difference
    that jitter does not explain, as a Wiener filter does.
    """

    def __init__(self) -> None:
        self._last: tuple[float, np.ndarray, np.ndarray] | None = None
        self._turns: deque[np.ndarray] = deque(maxlen=len(_HIGH_PASS))
        self._jitter, self._difference, self._frames = np.full(3, _FIRST_JITTER**2), np.zeros(3), 0

    def __call__(self, time: float, rotation: np.ndarray) -> np.ndarray:
        """The smoothed pose, given the measured one at `time` seconds."""
        smoothed = rotation = rotation.astype(float)
        self._frames += 1
        if self._last:
            before, measured, smoothed = self._last
            elapsed = max(time - before, 1e-3)
            self._measure_jitter(Rodrigues(rotation @ measured.T)[0].ravel(), elapsed)
            difference = Rodrigues(rotation @ smoothed.T)[0].ravel()
            # Capped, so that the filter closes as soon after a quick turn as after a slow one.
            square = np.minimum(difference**2, 50 * _JITTER_MARGIN * self._jitter + 1e-12)
            self._difference += _DIFFERENCE_SHARE * (square - self._difference)
            # At first it gives the mean so far, in which the first frame is one among others.
            least = max(-math.expm1(-2 * math.pi * _STILL_HZ * elapsed), 1 / self._frames)
            share = np.maximum(
                1 - _JITTER_MARGIN * self._jitter / (self._difference + 1e-18), least
            )
            smoothed = Rodrigues(share * difference)[0] @ smoothed
        self._last = time, rotation, smoothed
        return smoothed

    def _measure_jitter(self, turn: np.ndarray, elapsed: float) -> None:
        most = np.interp(1 / elapsed, _RATES, _MOST_JITTER)
        self._turns.append(turn)
        if len(self._turns) == len(_HIGH_PASS):
            square = np.minimum((_HIGH_PASS @ np.array(self._turns)) ** 2, (3 * most) ** 2)
            # What was assumed at first counts as one measurement.
            count = self._frames - len(_HIGH_PASS) + 1
            self._jitter += max(_JITTER_SHARE, 1 / count) * (square - self._jitter)
            self._jitter = np.minimum(self._jitter, most**2)
