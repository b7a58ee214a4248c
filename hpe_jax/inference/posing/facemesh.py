"""MediaPipe's FaceMesh landmarker, run by OpenCV."""

import threading
from pathlib import Path

import cv2
import numpy as np

from hpe_jax.geometry.boxes import box_of
from hpe_jax.geometry.crop import (
    CropRule,
    crop_transform,
    inverse_transform,
    transform_points,
    warp,
)

_SIZE = 192
_CROP = CropRule(1.5)
_OUTPUTS = ("conv2d_21", "conv2d_31")
_FOREHEAD, _CHIN = 10, 152


class FaceMesh:
    """`path` is `face_landmark.tflite`, from the `mediapipe==0.10.21` wheel."""

    points = 468

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise FileNotFoundError(f"{path}: no such FaceMesh model file")
        self._path, self._local = path, threading.local()
        try:
            self._run(np.zeros((_SIZE, _SIZE, 3), np.uint8), np.array([0, 0, _SIZE, _SIZE]), 0)
        except (cv2.error, ValueError):
            raise ValueError(f"{path}: not MediaPipe's face_landmark.tflite") from None

    def __call__(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        """(468, 3) landmarks in pixels of the face in `box`, or NaN if the model sees no face.

        The model expects an upright face in its own crop, so each pass gives the next its crop.
        The two later passes are averaged; the first counts only if they both see no face.
        """
        passes = [self._run(image, box, 0)]
        for _ in range(2):
            guess = passes[-1][0]
            down = guess[_CHIN] - guess[_FOREHEAD]
            passes.append(self._run(image, box_of(guess), np.degrees(np.arctan2(*down[:2]))))
        for candidates in (passes[1:], passes[:1]):
            if faces := [points for points, logit in candidates if logit > 0]:
                return np.mean(faces, 0)
        return np.full((self.points, 3), np.nan, np.float32)

    def _run(
        self, image: np.ndarray, box: np.ndarray, clockwise_deg: float
    ) -> tuple[np.ndarray, float]:
        # An OpenCV network cannot be shared between threads.
        if not hasattr(self._local, "network"):
            self._local.network = cv2.dnn.readNetFromTFLite(str(self._path))
        transform = crop_transform(*_CROP.squares(box), _SIZE, clockwise_deg)
        self._local.network.setInput(cv2.dnn.blobFromImage(warp(image, transform, _SIZE), 1 / 255))
        points, logit = self._local.network.forward(_OUTPUTS)
        return transform_points(
            inverse_transform(transform), points.reshape(self.points, 3)
        ), logit.item()
