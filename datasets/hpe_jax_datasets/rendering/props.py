"""Hair, hats, glasses, collars and hands, which the avatars lack. Each is drawn at random."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from hpe_jax_datasets.rendering.avatar import Avatar
from hpe_jax_datasets.rendering.mesh import Material, Mesh, lump, sheet, tube

_MIDDLE = np.array([0, -0.9, 0.85])
# 0 is the face's side.
_AROUND = np.linspace(-np.pi, np.pi, 49)


class Skull:
    """How far a head's surface is from its middle, in every direction."""

    def __init__(self, avatar: Avatar) -> None:
        skin = avatar.mesh({}, wig=False)
        offsets = skin.positions[skin.on_head > 0.3] - _MIDDLE
        self._radii = np.linalg.norm(offsets, axis=1)
        self._directions = KDTree(offsets / self._radii[:, None])

    def shell(
        self, from_top: np.ndarray, thickness: np.ndarray | float, whorl: float = 0.0
    ) -> np.ndarray:
        """Points above the surface, at (rows, len(_AROUND)) angles from the top.

        `whorl` draws the top rows toward the back of the head, from where hair spreads.
        """
        out = np.sin(from_top)
        rays = np.stack([out * np.sin(_AROUND), -np.cos(from_top), -out * np.cos(_AROUND)], -1)
        rays[..., 2] += whorl * (1 - from_top / from_top[-1]) ** 2
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        radii = self._radii[self._directions.query(rays, 4)[1]].max(-1)
        radii = gaussian_filter(radii, 1, mode=("nearest", "wrap"))
        return _MIDDLE + rays * (radii + thickness)[..., None]


def hair(skull: Skull, rng: np.random.Generator) -> list[Mesh]:
    """Short, bobbed or long; sleek or curly; perhaps with a fringe, a bun or a ponytail."""
    style = rng.choice(["short", "tied", "loose"], p=(0.38, 0.2, 0.42))
    turn = np.abs(_AROUND + rng.normal(0, 0.1))
    fringe, opening = rng.uniform(0.85, 1.55), rng.uniform(0.65, 1.3)
    nape = rng.uniform(2.1, 2.6)
    if style == "loose":
        edge = np.interp(turn, (0, opening - 0.25, opening), (fringe, fringe + 0.15, 1.75))
        fall = np.interp(turn, (opening, opening + 0.2), (0, rng.uniform(0.9, 5)))
    else:
        edge = np.interp(turn, (0, 0.8, 1.3, 1.75, 2.5), (fringe, fringe, 1.8, 1.75, nape))
        fall = 0 * turn
    down = np.linspace(0, 1, 14)[:, None]
    volume = 0.04 + rng.exponential(0.05 if style == "tied" else 0.12)
    # Some cuts are tall on top and close at the sides.
    thickness = volume * (1 - down**6 * 0.7) + 0.02 + rng.exponential(0.12) * (1 - down) ** 2
    cap = skull.shell(down * (edge + rng.normal(0, 0.04, len(turn))), thickness, rng.random())
    # Loose hair hangs from the cap's edge, and its ends lie on the shoulders.
    drop = np.linspace(0.1, 1, 8)[:, None] * fall * rng.uniform(0.9, 1.1, len(turn))
    outward = (cap[-1] - _MIDDLE) * (1, 0, 1) * rng.uniform(-0.04, 0.2)
    grid = np.concatenate([cap, cap[-1] + drop[..., None] * (outward + np.array([0, 1, 0]))])
    bumps = gaussian_filter(rng.normal(size=grid.shape), (rng.uniform(0.5, 3), 0.6, 0), mode="wrap")
    grid += bumps * rng.uniform(0.02, 0.06 + 0.3 * volume)
    grid[0], grid[:, -1] = grid[0].mean(0), grid[:, 0]
    meshes = [sheet(grid, Material.HAIR, np.interp(grid[..., 1], (0.3, 2.5), (1, 0.25)))]
    if style == "tied":
        knot, radius = cap[rng.integers(0, 11), 0], rng.uniform(0.2, 0.42)
        start, end = knot - (0, 0.1, 0.1), knot + np.array([0, rng.uniform(1, 2.8), 0.5])
        if rng.random() < 0.55:
            out = (knot - _MIDDLE) * rng.uniform(0.4, 1)
            start, end, radius = knot - 0.3 * out, knot + out, rng.uniform(0.3, 0.75)
        meshes.append(lump(start, end, radius, Material.HAIR))
    return meshes


def hat(skull: Skull, rng: np.random.Generator) -> list[Mesh]:
    """A woollen hat, a peaked cap, a hat with a brim, or a hood."""
    style = rng.choice(["woollen", "cap", "brim", "hood"], p=(0.25, 0.35, 0.25, 0.15))
    edge = rng.uniform(1.4, 1.65) - rng.uniform(0, 0.35) * np.cos(_AROUND)
    if style == "hood":
        edge = np.interp(np.abs(_AROUND), (0.6, 1.1), (1.2, 2.65))
    down = np.linspace(0, 1, 12)[:, None]
    crown = skull.shell(down * edge, rng.uniform(0.12, 0.22) + rng.uniform(0, 0.3) * (1 - down))
    meshes = [sheet(crown, Material.HAT)]
    if style in ("cap", "brim"):
        toward = np.cos(_AROUND + np.pi * (rng.random() < 0.1)).clip(0) ** 1.5
        width = rng.uniform(0.5, 0.9) * toward if style == "cap" else rng.uniform(0.25, 0.9)
        outward = (crown[-1] - _MIDDLE) * (1, 0, 1) + (0, rng.uniform(-0.2, 0.3), 0)
        brim = np.stack([crown[-1], crown[-1] + outward * np.reshape(width, (-1, 1))])
        meshes.append(sheet(brim, Material.HAT))
    return meshes


def glasses(rng: np.random.Generator) -> list[Mesh]:
    """Clear or dark, round or square."""
    angle = np.linspace(0, 2 * np.pi, 17)
    circle = np.stack([np.cos(angle), np.sin(angle)], -1)
    outline = np.sign(circle) * np.abs(circle) ** rng.uniform(0.5, 1)
    outline *= (rng.uniform(0.26, 0.32), rng.uniform(0.15, 0.28))
    height, gauge, is_dark = rng.uniform(-0.45, -0.34), rng.uniform(0.01, 0.04), rng.random() < 0.4
    bridge = np.array([[-0.1, height - 0.06, -0.33], [0.1, height - 0.06, -0.33]])
    meshes = [tube(bridge, gauge, Material.FRAME)]
    for side in (-1, 1):
        x, y = (outline + np.array([0.39, height])).T
        rim = np.stack([side * x, y, 0.25 * x**2 - 0.32], -1)
        arm = np.array([rim[0] - (0, 0.08, 0), (side * 0.87, -0.52, 0.2), (side * 0.9, -0.5, 1.1)])
        meshes += [tube(rim, gauge, Material.FRAME), tube(arm, gauge, Material.FRAME)]
        if is_dark:
            meshes.append(sheet(np.stack([rim, 0 * rim + rim.mean(0)]), Material.LENS))
    return meshes


def collar(rng: np.random.Generator) -> list[Mesh]:
    """A collar or a scarf, higher at the back."""
    ring = np.stack([np.sin(_AROUND), 0.3 * np.cos(_AROUND), -np.cos(_AROUND)], -1)
    top, radius, flare = rng.uniform(0.55, 1.05), rng.uniform(0.72, 0.9), rng.uniform(0.1, 0.45)
    down = np.linspace(0, 1, 4)[:, None, None]
    grid = (0, top, 1.1) + down * (0, 0.7, 0) + ring * (radius + flare * np.sqrt(down))
    return [sheet(grid, Material.COLLAR, 0.1)]


def held(rng: np.random.Generator) -> list[Mesh]:
    """A hand on an arm, or a microphone, near the chin or a cheek."""
    place = rng.normal((0, 0.65, -0.35), (0.55, 0.3, 0.15))
    along = rng.normal((0.4 * place[0], 1, -0.3), 0.35)
    along /= np.linalg.norm(along)
    if rng.random() < 0.3:
        ball = lump(place - 0.3 * along, place + 0.3 * along, 0.28, Material.FRAME)
        return [ball, lump(place, place + 2.2 * along, 0.15, Material.FRAME)]
    across = np.cross(along, (0, 0, 1))
    knuckles = place + np.outer(np.linspace(-0.3, 0.3, 4), across)
    return [
        lump(place - 0.1 * along, place + 1.1 * along, 0.42, Material.HAND),
        lump(place + 0.6 * along, place + 4 * along, 0.4, Material.HAND),
        *(
            lump(k + 0.3 * along, k - rng.uniform(0.3, 0.9) * along, 0.11, Material.HAND)
            for k in knuckles
        ),
    ]
