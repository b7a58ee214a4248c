"""Labels beside boxes: sized by the picture, on a plate, and never one over another."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import cv2
import numpy as np

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_INK, _PLATE = (255, 255, 255), (20, 20, 20)
# Text is a 28th of the picture's short side high, so it looks the same on any full screen.
_LINES_A_SIDE, _LEAST_PIXELS = 28, 14


def draw_labels(image: np.ndarray, texts: Sequence[str], boxes: Sequence[Sequence[float]]) -> None:
    """Each goes above its box, or else to the nearest free place, with a line to the box.

    Earlier labels choose first. One for which the picture has no room is left out.
    """
    height = max(_LEAST_PIXELS, min(image.shape[:2]) // _LINES_A_SIDE)
    stroke, pad = max(1, height // 8), height // 4
    scale = cv2.getFontScaleFromHeight(_FONT, height, stroke)
    taken, plates = np.zeros(image.shape[:2], bool), []
    for text, (x0, y0, x1, y1) in zip(texts, boxes, strict=True):
        (width, _), _ = cv2.getTextSize(text, _FONT, scale, stroke)
        w, h = width + 2 * pad, height + 2 * pad
        wanted = round((x0 + x1 - w) / 2), round(y0 - h)
        if not (place := _claim(taken, wanted, w + pad, h + pad)):
            continue
        plates.append((text, *place, w, h))
        if place != wanted:
            target = round((x0 + x1) / 2), round(y0 + (y1 - y0) / 4)
            for colour, thickness in ((_PLATE, 2 * stroke + 1), (_INK, stroke)):
                middle = place[0] + w // 2, place[1] + h // 2
                cv2.line(image, middle, target, colour, thickness, cv2.LINE_AA)
    for text, x, y, w, h in plates:
        image[y : y + h, x : x + w] = _PLATE
        cv2.putText(image, text, (x + pad, y + h - pad), _FONT, scale, _INK, stroke, cv2.LINE_AA)


def _claim(taken: np.ndarray, wanted: tuple[int, int], w: int, h: int) -> tuple[int, int] | None:
    """The top left corner of the free rectangle nearest to the wanted one, which it then takes."""
    last_x, last_y = taken.shape[1] - w, taken.shape[0] - h
    x0, y0 = max(0, min(wanted[0], last_x)), max(0, min(wanted[1], last_y))
    for dx, dy in _offsets(w, h, *taken.shape):
        x, y = x0 + dx, y0 + dy
        if 0 <= x <= last_x and 0 <= y <= last_y and not taken[y : y + h, x : x + w].any():
            taken[y : y + h, x : x + w] = True
            return x, y
    return None


@lru_cache(8)
def _offsets(w: int, h: int, rows: int, columns: int) -> list[tuple[int, int]]:
    """Nearest first. Downwards counts double, since the head is there."""
    grid = product(range(-(columns // w) * w, columns, w), range(-(rows // h) * h, rows, h))
    return sorted(grid, key=lambda d: d[0] ** 2 + max(-d[1], 2 * d[1]) ** 2)
