"""Render the avatars' trunks and limbs as a `scenes` dataset: dark clothes look much like hair.

python scripts/bodies.py AVATARS BACKGROUNDS OUT
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from hpe_jax.geometry.head_box import HEAD_CENTRE
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax_datasets.rendering.avatar import Avatar
from hpe_jax_datasets.rendering.backgrounds import draw_background, photographed
from hpe_jax_datasets.rendering.looks import draw_colours, draw_look
from hpe_jax_datasets.rendering.props import Skull
from hpe_jax_datasets.rendering.renderer import Renderer
from hpe_jax_datasets.rendering.views import View, draw_lights, draw_view

_SIZE, _AVATARS, _VIEWS = 224, 60, 50


def view_of_body(points: np.ndarray, rng: np.random.Generator) -> View:
    """The middle of the picture is on the trunk or on any limb, and well clear of the head."""
    while True:
        on_trunk = np.array([0, rng.uniform(3, 7), 1.2]) + rng.normal(0, 0.5, 3)
        target = on_trunk if rng.random() < 0.6 else rng.choice(points)
        body, span = draw_view(rng).body, np.exp(rng.uniform(np.log(7), np.log(26)))
        if np.abs(body[:2] @ (HEAD_CENTRE - target)).max() > 1 + 0.12 * span:
            return View(body, body, rng.uniform(25, 80), target, span)


def main(avatars: str, backgrounds: str, out: str) -> None:
    rng = np.random.default_rng(0)
    scenes = [as_picture(file) for file in sorted(Path(backgrounds).rglob("*")) if is_picture(file)]
    for name in rng.permutation(sorted(map(str, Path(avatars).rglob("*.glb"))))[:_AVATARS]:
        avatar = Avatar((file := Path(name)).read_bytes(), lowest=np.inf)
        look = draw_look(avatar, Skull(avatar), rng)
        settings = [
            view_of_body(look.mesh.positions, rng).uniforms()
            | draw_lights(rng)
            | draw_colours(avatar, look, rng)
            | ({"cloth_colour": rng.uniform(0.03, 0.15, 3)} if rng.random() < 0.6 else {})
            for _ in range(_VIEWS)
        ]
        with closing(Renderer(avatar.textures, _SIZE)) as renderer:
            for number, rgba in enumerate(renderer.pictures(look.mesh, settings)):
                image = photographed(rgba, draw_background(scenes, _SIZE, rng), rng)
                write_atomically(Path(out, f"{file.stem}-{number}.jpg"), encode_picture(image))


if __name__ == "__main__":
    main(*sys.argv[1:])
