"""The 1€ filter (Casiez, Roussel and Vogel 2012), on rotations."""

import math

import numpy as np
from cv2 import Rodrigues

# The cut-off for a still head, what each radian a second adds to it, and that of the speed.
_STILL_HZ, _HZ_PER_SPEED, _SPEED_HZ = 0.4, 3.0, 1.0
# Slower turns than this, in radians a second, are taken for jitter.
_JITTER_SPEED = 0.1


class Smoother:
    """A low-pass filter for one track. It opens as the head turns faster, so it lags little."""

    def __init__(self) -> None:
        self._last: tuple[float, np.ndarray, np.ndarray] | None = None
        self._velocity = np.zeros((3, 1))

    def __call__(self, time: float, rotation: np.ndarray) -> np.ndarray:
        """The smoothed pose, given the measured one at `time` seconds."""
        smoothed = rotation = rotation.astype(float)
        if self._last:
            before, measured, smoothed = self._last
            elapsed = max(time - before, 1e-3)
            velocity = Rodrigues(rotation @ measured.T)[0] / elapsed
            self._velocity += _share(_SPEED_HZ, elapsed) * (velocity - self._velocity)
            speed = max(float(np.linalg.norm(self._velocity)) - _JITTER_SPEED, 0)
            share = _share(_STILL_HZ + _HZ_PER_SPEED * speed, elapsed)
            smoothed = Rodrigues(share * Rodrigues(rotation @ smoothed.T)[0])[0] @ smoothed
        self._last = time, rotation, smoothed
        return smoothed


def _share(cutoff_hz: float, elapsed: float) -> float:
    return -math.expm1(-2 * math.pi * cutoff_hz * elapsed)
