"""What lies behind a rendered head, and the camera's flaws over both."""

from collections.abc import Sequence

import cv2
import numpy as np


def draw_background(
    scenes: Sequence[np.ndarray], size: int, rng: np.random.Generator
) -> np.ndarray:
    """Part of a scene, or random shapes."""
    if scenes and rng.random() < 0.85:
        scene = scenes[int(rng.integers(len(scenes)))]
        side = max(1, int(min(scene.shape[:2]) * rng.uniform(0.2, 1)))
        y, x = rng.integers(0, np.array(scene.shape[:2]) - side + 1)
        return cv2.resize(scene[y : y + side, x : x + side], (size, size))
    image = cv2.resize(rng.normal(rng.uniform(0, 255), 30, (3, 3, 3)).clip(0, 255), (size, size))
    image = image.astype(np.uint8)
    for _ in range(rng.integers(0, 25)):
        corners = rng.normal(rng.uniform(0, size, 2), size * rng.uniform(0.03, 0.3), (4, 2))
        colour = rng.normal(rng.uniform(0, 255), 35, 3).tolist()
        cv2.fillPoly(image, [corners.astype(np.int32)], colour, cv2.LINE_AA)
    return image


def photographed(rgba: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The head on the background, with the blur and the noise of a camera."""
    behind = cv2.GaussianBlur(background, (0, 0), 0.1 + rng.exponential(0.8))
    clear = cv2.cvtColor(255 - rgba[..., 3], cv2.COLOR_GRAY2RGB)
    image = cv2.add(
        cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.multiply(behind, clear, scale=1 / 255)
    )
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.2, 0.9))
    noise = rng.standard_normal((*image.shape[:2], 1), np.float32) * rng.uniform(0, 4)
    return (image + noise).clip(0, 255).astype(np.uint8)
