"""Many people from one avatar: an expression, a head shape, props and colours, drawn at random."""

from typing import Any, NamedTuple

import numpy as np

from hpe_jax import rotations
from hpe_jax.geometry.face68 import reference_head
from hpe_jax_datasets.rendering import props
from hpe_jax_datasets.rendering.avatar import Avatar
from hpe_jax_datasets.rendering.mesh import Mesh, joined

# Morph targets that move together, and the chance that they do.
_EXPRESSIONS = (
    (("RsmileOpen", "LsmileOpen"), 0.25),
    (("RsmileClose", "LsmileClose"), 0.2),
    (("MouthOpen",), 0.2),
    (("Shout",), 0.05),
    (("Kiss",), 0.05),
    (("RmouthSad", "LmouthSad"), 0.08),
    (("ReyeClose", "LeyeClose"), 0.2),
    (("Rsquint", "Lsquint"), 0.2),
    (("RbrowUp", "LbrowUp"), 0.2),
    (("RbrowDown", "LbrowDown"), 0.1),
)
# Black, browns, blond, red, grey and white, and how common each is to be.
_HAIR = np.array(
    [
        (22, 20, 20),
        (55, 40, 30),
        (105, 75, 50),
        (190, 160, 110),
        (140, 70, 35),
        (130, 128, 125),
        (215, 212, 205),
    ]
)
_HAIR_SHARES = (0.33, 0.25, 0.14, 0.13, 0.04, 0.07, 0.04)


class Look(NamedTuple):
    mesh: Mesh
    landmarks: np.ndarray
    is_bald: bool


def draw_look(avatar: Avatar, skull: props.Skull, rng: np.random.Generator) -> Look:
    expression: dict[str, float] = {}
    for names, chance in _EXPRESSIONS:
        expression |= dict.fromkeys(names, rng.uniform(0.2, 1)) if rng.random() < chance else {}
    style = rng.choice(["own", "other", "bald"], p=(0.36, 0.57, 0.07))
    meshes = [avatar.mesh(expression, wig=style == "own")]
    meshes += props.hair(skull, rng) if style == "other" else []
    meshes += props.hat(skull, rng) if rng.random() < 0.15 else []
    meshes += props.glasses(rng) if rng.random() < 0.22 else []
    meshes += props.collar(rng) if rng.random() < 0.35 else []
    meshes += props.held(rng) if rng.random() < 0.12 else []
    mesh = joined(meshes)

    # Another shape has another neutral pose, which is found without the expression.
    still = avatar.mesh({}, wig=False).positions[avatar.landmark_vertices]
    points = np.concatenate([still, mesh.positions])
    still, positions = np.split(points + _reshaping(points, rng), [len(still)])
    rotation, scale, origin = map(np.asarray, rotations.align(reference_head(), still))
    mesh = mesh._replace(
        positions=(positions - origin) @ rotation / scale, normals=mesh.normals @ rotation
    )
    return Look(mesh, mesh.positions[avatar.landmark_vertices], style == "bald")


def draw_colours(avatar: Avatar, look: Look, rng: np.random.Generator) -> dict[str, Any]:
    """The shader's colours."""
    hair = _HAIR[rng.choice(len(_HAIR), p=_HAIR_SHARES)] / 255 * rng.uniform(0.75, 1.2)
    # Hair of the skin's own colour leaves only the features to show where the face is.
    chance, shade = rng.spawn(1)[0].uniform((0, 0.45), (1, 1.05))
    if chance < 0.15:
        hair = avatar.skin_colour * shade

    def cloth() -> np.ndarray:
        return (rng.random() ** 1.5 + rng.normal(0, rng.uniform(0, 0.25), 3)).clip(0.03, 1)

    return {
        "own_skin": avatar.skin_colour,
        "own_hair": avatar.hair_colour,
        "skin_tint": rng.uniform(0.75, 1.25) * rng.normal((0.97, 1, 1.04), 0.035),
        "hair_colour": hair,
        "hair_grain": (rng.uniform(20, 110), np.exp(rng.uniform(0.5, 3.5)), rng.uniform(0.3, 1.2)),
        "hair_ends": 1 + rng.exponential(0.8) * (rng.random() < 0.4),
        "stripes": (rng.random() < 0.25) * rng.normal(0, 9, 3),
        "baldness": float(look.is_bald),
        "beard": (rng.random() < 0.15) * rng.uniform(0.3, 0.95),
        "mask": float(rng.random() < 0.03),
        "cloth_colour": cloth(),
        "hat_colour": cloth(),
        "frame_colour": cloth() * rng.random() ** 2,
        "seed": rng.uniform(0, 100),
    }


def _reshaping(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A smooth displacement, the same on both sides: proportions, and local bulges."""
    folded = np.column_stack([np.abs(points[:, 0]), points[:, 1:]]).astype(np.float32)
    face = reference_head()[rng.integers(0, 68, 10)]
    centres = np.concatenate([face, rng.normal((0.5, -1, 1.2), 0.6, (4, 3))])
    centres[:, 0] = np.abs(centres[:, 0])
    widths = np.concatenate([rng.uniform(0.2, 0.7, 10), rng.uniform(0.7, 1.2, 4)])
    centres, widths = centres.astype(np.float32), widths.astype(np.float32)
    squares = (folded**2).sum(1, keepdims=True) - 2 * folded @ centres.T + (centres**2).sum(1)
    moves = np.exp(-np.minimum(squares / widths**2, 30)) @ (
        rng.normal(0, 0.075, (14, 3)) * widths[:, None]
    )
    moves[:, 0] *= np.tanh(4 * points[:, 0])
    return moves + points * rng.normal(0, 0.04, 3)
