"""Render faces in hair of the same colour as a `csv` dataset: only their features show the pose.

python scripts/blended_hair.py AVATARS BACKGROUNDS OUT
"""

import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
from csv_folder import Folder, Head

from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture
from hpe_jax_datasets.rendering.avatar import Avatar
from hpe_jax_datasets.rendering.looks import draw_look
from hpe_jax_datasets.rendering.portraits import photographs
from hpe_jax_datasets.rendering.props import Skull
from hpe_jax_datasets.rendering.renderer import Renderer
from hpe_jax_datasets.rendering.views import draw_view

_SIZE, _LOOKS, _VIEWS = 192, 30, 6


def main(avatars: str, backgrounds: str, out: str) -> None:
    rng, folder = np.random.default_rng(0), Folder(Path(out))
    scenes = [as_picture(file) for file in sorted(Path(backgrounds).rglob("*")) if is_picture(file)]
    frontal = (view for view in iter(lambda: draw_view(rng), None) if view.head[2, 2] > 0.5)
    for file in sorted(Path(avatars).glob("*_F_*_Casual.glb")):
        skull = Skull(avatar := Avatar(file.read_bytes()))
        with closing(Renderer(avatar.textures, _SIZE)) as renderer:
            for look in (draw_look(avatar, skull, rng) for _ in range(_LOOKS)):
                views = list(islice(frontal, _VIEWS))
                hair = {"hair_colour": avatar.skin_colour * rng.uniform(0.7, 1.15), "beard": 0}
                images = photographs(renderer, avatar, look, views, scenes, rng, hair)
                for view, image in zip(views, images, strict=True):
                    points = view.project(look.landmarks, _SIZE)
                    folder.add(image, file.stem, [Head(view.label, points)])
    folder.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
