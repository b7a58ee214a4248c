"""Render whole avatars, half of them with hair down their backs.

python scripts/figures.py AVATARS BACKGROUNDS OUT

OUT/heads is a `csv` dataset of people from some distance. OUT/bodies is a `scenes` dataset of their
trunks, limbs and ends of hair, with the head out of the picture: all three are taken for heads.
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
from csv_folder import Folder, Head
from long_hair import with_long_hair

from hpe_jax.geometry.boxes import square_at
from hpe_jax.geometry.head_box import HEAD_CENTRE
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax_datasets.rendering.avatar import Avatar
from hpe_jax_datasets.rendering.looks import Look, draw_look
from hpe_jax_datasets.rendering.mesh import Material
from hpe_jax_datasets.rendering.portraits import photographs
from hpe_jax_datasets.rendering.props import Skull
from hpe_jax_datasets.rendering.renderer import Renderer
from hpe_jax_datasets.rendering.views import View, draw_view

_SIZE, _AVATARS, _LOOKS, _VIEWS = 224, 40, 10, 6


def view_of_figure(rng: np.random.Generator, from_behind: bool) -> View:
    while (view := draw_view(rng)).body[2, 2] > -0.2 and from_behind:
        pass
    target = HEAD_CENTRE + np.array([0, rng.uniform(1, 3.5), 0])
    # From afar, the camera's axis is near enough to the ray through the head.
    return view._replace(distance=rng.uniform(80, 160), target=target, span=rng.uniform(10, 14))


def view_of_body(look: Look, rng: np.random.Generator, from_behind: bool) -> View:
    """The middle of the picture is on the trunk or on any limb; from behind, on the hair's ends."""
    points = look.mesh.positions
    hair = points[look.mesh.material == Material.HAIR, 1]
    while True:
        low = max(hair.max() - 1.3, 3) if from_behind else rng.uniform(3.5, 7.5)
        on_trunk = np.array([0, low, 1.2 + from_behind]) + rng.normal(0, 0.5, 3)
        target = on_trunk if from_behind or rng.random() < 0.5 else rng.choice(points)
        body, span = view_of_figure(rng, from_behind).body, np.exp(rng.uniform(1.7, 3))
        if np.abs(body[:2] @ (HEAD_CENTRE - target)).max() > 0.4 + span / 2:
            return View(body, body, rng.uniform(25, 80), target, span)


def main(avatars: str, backgrounds: str, out: str) -> None:
    rng, heads = np.random.default_rng(0), Folder(Path(out, "heads"))
    scenes = [as_picture(file) for file in sorted(Path(backgrounds).rglob("*")) if is_picture(file)]
    whole = square_at(np.full(2, _SIZE / 2), _SIZE)
    for name in rng.permutation(sorted(map(str, Path(avatars).rglob("*.glb"))))[:_AVATARS]:
        skull = Skull(avatar := Avatar((file := Path(name)).read_bytes(), lowest=np.inf))
        with closing(Renderer(avatar.textures, _SIZE)) as renderer:
            for number in range(_LOOKS):
                look, is_long = draw_look(avatar, skull, rng), bool(number % 2)
                look = with_long_hair(look, skull, rng) if is_long else look
                views = [view_of_figure(rng, is_long) for _ in range(_VIEWS)]
                views += [view_of_body(look, rng, is_long) for _ in range(_VIEWS)]
                dark = {"cloth_colour": rng.uniform(0.03, 0.15, 3)} if rng.random() < 0.6 else {}
                images = photographs(renderer, avatar, look, views, scenes, rng, dark)
                for index, (view, image) in enumerate(zip(views, images, strict=True)):
                    if index < _VIEWS:
                        points = view.project(look.landmarks, _SIZE)
                        heads.add(image, file.stem, [Head(view.label, points, whole)])
                    else:
                        path = Path(out, "bodies", f"{file.stem}-{number}-{index}.jpg")
                        write_atomically(path, encode_picture(image))
    heads.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
