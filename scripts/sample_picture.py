"""Render the sample picture: three avatars side by side, at yaws of −30°, 75° and 160°.

python scripts/sample_picture.py SCENE.jpg A.glb B.glb C.glb > docs/sample.jpg
"""

import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from hpe_jax import rotations
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax_datasets.rendering.avatar import Avatar
from hpe_jax_datasets.rendering.looks import Look, draw_colours
from hpe_jax_datasets.rendering.renderer import Renderer
from hpe_jax_datasets.rendering.views import View, draw_lights

_SIZE, _STEP = 400, 280
# The head's yaw, pitch and roll, and the shoulders' yaw.
_POSES = ((-30, 8, 5, -10), (75, -5, 0, 55), (160, 0, 0, 175))


def portrait(file: str, poses: np.ndarray, size: int) -> list[np.ndarray]:
    """The avatar as it comes, in RGBA, at each row of `poses`."""
    avatar, rng = Avatar(Path(file).read_bytes()), np.random.default_rng(0)
    mesh = avatar.mesh({"RsmileClose": 0.5, "LsmileClose": 0.5}, wig=True)
    own = {"hair_colour": avatar.hair_colour, "skin_tint": (1, 1, 1), "beard": 0, "mask": 0}
    settings = draw_colours(avatar, Look(mesh, mesh.positions, False), rng) | own | draw_lights(rng)
    heads = rotations.euler_to_matrix(poses[:, :3], "yaw_first")
    bodies = rotations.euler_to_matrix(poses[:, 3:] * (1, 0, 0), "yaw_first")
    views = [View(np.asarray(h), np.asarray(b), 25) for h, b in zip(heads, bodies, strict=True)]
    with closing(Renderer(avatar.textures, size)) as renderer:
        return list(renderer.pictures(mesh, (settings | view.uniforms() for view in views)))


def main(scene: str, *files: str) -> None:
    width = _SIZE + _STEP * (len(files) - 1)
    image = cv2.resize(as_picture(scene), (width, width), interpolation=cv2.INTER_CUBIC)
    image = cv2.GaussianBlur(image[(width - _SIZE) // 2 :][:_SIZE], (0, 0), 2)
    for place, (file, pose) in enumerate(zip(files, _POSES, strict=True)):
        (rgba,) = portrait(file, np.array([pose]), _SIZE)
        window = image[:, place * _STEP :][:, :_SIZE]
        window[:] = (rgba[..., :3] + window * (1 - rgba[..., 3:] / 255)).clip(0, 255)
    sys.stdout.buffer.write(encode_picture(image))


if __name__ == "__main__":
    main(*sys.argv[1:])
