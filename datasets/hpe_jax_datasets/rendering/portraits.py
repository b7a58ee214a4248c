"""Labelled pictures of one avatar."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from hpe_jax.geometry.boxes import box_of
from hpe_jax.io.pictures import encode_picture
from hpe_jax_datasets.rendering.avatar import Avatar
from hpe_jax_datasets.rendering.backgrounds import draw_background, photographed
from hpe_jax_datasets.rendering.looks import Look, draw_colours, draw_look
from hpe_jax_datasets.rendering.props import Skull
from hpe_jax_datasets.rendering.renderer import Renderer
from hpe_jax_datasets.rendering.views import View, draw_lights, draw_view
from hpe_jax_datasets.sample import Sample

_SIZE = 192
_LOOKS, _VIEWS = 56, 3


def portraits(
    avatar: Avatar, stem: str, scenes: Sequence[np.ndarray], rng: np.random.Generator
) -> Iterator[Sample]:
    """`stem` is the name of the avatar's file, without its ending."""
    skull = Skull(avatar)
    with closing(Renderer(avatar.textures, _SIZE)) as renderer:
        for number in range(_LOOKS):
            look, views = draw_look(avatar, skull, rng), [draw_view(rng) for _ in range(_VIEWS)]
            for index, image in enumerate(photographs(renderer, avatar, look, views, scenes, rng)):
                landmarks = views[index].project(look.landmarks, _SIZE)
                yield Sample(
                    file=f"{stem}/{number * _VIEWS + index:03}.jpg",
                    # Asian_F_1_Busi and Asian_F_1_Casual are one person in two outfits.
                    group=stem.rpartition("_")[0] or stem,
                    image=encode_picture(image),
                    rotation=views[index].label,
                    box=box_of(landmarks),
                    landmarks=landmarks,
                )


def photographs(
    renderer: Renderer,
    avatar: Avatar,
    look: Look,
    views: Sequence[View],
    scenes: Sequence[np.ndarray],
    rng: np.random.Generator,
    colours: dict[str, np.ndarray] | None = None,
) -> Iterator[np.ndarray]:
    """Each view before a scene, in random light and in random colours but for those given."""
    settings = [
        view.uniforms() | draw_lights(rng) | draw_colours(avatar, look, rng) | (colours or {})
        for view in views
    ]
    for rgba in renderer.pictures(look.mesh, settings):
        yield photographed(rgba, draw_background(scenes, len(rgba), rng), rng)
