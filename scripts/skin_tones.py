"""The error on renders of avatars whose skin is set to each of three tones, all else being equal.

python scripts/skin_tones.py MODEL AVATAR.glb [AVATAR.glb ...]
"""

import sys
from pathlib import Path

import numpy as np

import hpe_jax
from hpe_jax.io.pictures import decode_picture
from hpe_jax_datasets.rendering.avatar import Avatar
from hpe_jax_datasets.rendering.portraits import portraits

# The cheeks' colour, in sRGB.
_TONES = {"light": (225, 175, 150), "medium": (170, 115, 85), "dark": (85, 55, 42)}


def main(model: str, *files: str) -> None:
    for tone, colour in _TONES.items():
        samples = []
        for file in map(Path, files):
            avatar = Avatar(file.read_bytes())
            gain = np.array(colour) / 255 / avatar.skin_colour
            avatar.textures = [(t * gain).clip(0, 255).astype(np.uint8) for t in avatar.textures]
            avatar.skin_colour, avatar.hair_colour = (
                avatar.skin_colour * gain,
                avatar.hair_colour * gain,
            )
            for s in portraits(
                avatar, file.stem, [], np.random.default_rng(list(file.stem.encode()))
            ):
                samples.append(
                    {"image": decode_picture(s.image, file), "rotation": s.rotation, "box": s.box}
                )
        scores = hpe_jax.evaluate(model, samples)
        front, back = (scores[side]["geodesic"] for side in ("from_front", "from_behind"))
        print(f"{tone}: {front:.1f}° from the front, {back:.1f}° from behind, of {len(samples)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
