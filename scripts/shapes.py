"""Draw lettering, discs, balls and portholes as a `scenes` dataset: round things, and no heads.

python scripts/shapes.py BACKGROUNDS OUT
"""

import string
import sys
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax_datasets.rendering.backgrounds import draw_background

_SIZE, _COUNT = 176, 1500
_FONTS = sorted(Path(matplotlib.get_data_path(), "fonts/ttf").glob("DejaVuS*[!y].ttf"))


def with_ball(image: np.ndarray, colour: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x, y = (np.indices((_SIZE, _SIZE))[::-1] - _SIZE / 2) / rng.uniform(24, 36, (2, 1, 1))
    normals = np.dstack([x, y, np.sqrt((1 - x**2 - y**2).clip(0))])
    light = rng.normal((0, -0.5, 1), 0.5)
    lit = (normals @ light / np.linalg.norm(light)).clip(0, 1)[..., None]
    ambient = rng.uniform(0.05, 1)
    ball = colour * (ambient + (1 - ambient) * lit) + rng.uniform(-200, 200) * lit**30
    return np.where(normals[..., 2:] > 0, ball.clip(0, 255).astype(np.uint8), image)


def with_porthole(image: np.ndarray, view: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A round view, as a fisheye lens gives."""
    radii = np.hypot(*np.indices((_SIZE, _SIZE)) - _SIZE / 2)[..., None]
    return np.where(radii < rng.uniform(26, 38), view, image * (rng.random() < 0.3))


def with_text(image: np.ndarray, colour: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    text = "".join(rng.choice(list(3 * string.digits + string.ascii_letters), rng.integers(1, 5)))
    font = ImageFont.truetype(_FONTS[rng.integers(len(_FONTS))], int(rng.integers(35, 110)))
    canvas = Image.fromarray(image)
    ImageDraw.Draw(canvas).text((_SIZE / 2,) * 2, text, tuple(colour.astype(int)), font, "mm")
    return np.asarray(canvas)


def main(backgrounds: str, out: str) -> None:
    rng = np.random.default_rng(0)
    scenes = [as_picture(file) for file in sorted(Path(backgrounds).rglob("*")) if is_picture(file)]

    def colour() -> np.ndarray:
        return (rng.uniform(-40, 295) + rng.normal(0, rng.uniform(0, 90), 3)).clip(0, 255)

    for number in range(_COUNT):
        plain = np.full((_SIZE, _SIZE, 3), colour()).astype(np.uint8)
        image = plain if rng.random() < 0.6 else draw_background(scenes, _SIZE, rng)
        if number % 5:
            image = (with_ball, with_text)[number % 2](image.astype(np.uint8), colour(), rng)
        else:
            view = cv2.resize(
                scenes[rng.integers(len(scenes))], (_SIZE // 2,) * 2, None, 0, 0, cv2.INTER_AREA
            )
            view = np.pad(view, [(_SIZE // 4,) * 2] * 2 + [(0, 0)])
            image = with_porthole(image.astype(np.uint8), view, rng)
        image = cv2.GaussianBlur(image, (0, 0), 0.6)
        write_atomically(Path(out, f"{number}.jpg"), encode_picture(image))


if __name__ == "__main__":
    main(*sys.argv[1:])
