"""Wavy locks that reach from the crown to the shoulder blades or the waist."""

import numpy as np

from hpe_jax_datasets.rendering.looks import Look
from hpe_jax_datasets.rendering.mesh import Material, joined, tube
from hpe_jax_datasets.rendering.props import Skull

_LOCKS, _STEPS = 70, 22


def with_long_hair(look: Look, skull: Skull, rng: np.random.Generator) -> Look:
    shell = skull.shell(np.linspace(0.05, 1.7, 6)[:, None] + np.zeros(49), rng.uniform(0.05, 0.2))
    length, width = rng.uniform(3.5, 7), rng.uniform(0.9, 1.7)
    curl, pitch = rng.uniform(0.03, 0.3), rng.uniform(1.5, 4)
    _, y, z = look.mesh.positions.T
    back = np.percentile(z[(y > 2) & (y < 5)], 99)
    down, locks = np.linspace(0, 1, _STEPS + 1)[1:], []
    for column in rng.integers(-14, 15, _LOCKS):
        start = shell[-1, column]
        fall = down * length * rng.uniform(0.7, 1.1) * (1 - 0.1 * start[0] ** 2)
        # It leaves the head, and comes to lie on the back.
        lies = np.clip(fall / 2.8, 0, 1)
        path = np.column_stack(
            [
                start[0] * (1 + (width - 1) * lies),
                start[1] + fall,
                start[2] + (back + rng.uniform(0, 0.3) - 0.3 * start[0] ** 2 - start[2]) * lies,
            ]
        )
        phase = pitch * rng.uniform(0.8, 1.2) * fall + rng.uniform(0, 2 * np.pi)
        path[:, ::2] += curl * np.sqrt(down)[:, None] * np.c_[np.sin(phase), np.cos(phase) / 2]
        path = np.concatenate([shell[:, column], path])
        taper = np.sqrt(np.linspace(4, 0.01, len(path)).clip(max=1))
        lock = tube(path, rng.uniform(0.06, 0.16) * taper, Material.HAIR)
        # A narrow strip of the shader's grain, so that each lock has a shade of its own.
        locks.append(
            lock._replace(
                uv=lock.uv * (0.04, 0.5) + rng.random(2),
                on_head=np.interp(lock.positions[:, 1], (0.3, 2.5), (1, 0)),
            )
        )
    return look._replace(mesh=joined([look.mesh, *locks]), is_bald=False)
