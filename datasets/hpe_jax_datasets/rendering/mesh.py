"""Triangle meshes in head coordinates, whose unit is the distance between the eyes' corners."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Material(IntEnum):
    """The shader knows these by number."""

    BODY, WIG, HAIR, HAT, FRAME, LENS, HAND, COLLAR = range(8)


class Mesh(NamedTuple):
    positions: np.ndarray
    normals: np.ndarray
    uv: np.ndarray
    on_head: np.ndarray
    """1 where a vertex follows the head, 0 where it follows the shoulders."""
    material: np.ndarray
    triangles: np.ndarray

    def vertex_table(self) -> np.ndarray:
        return np.column_stack(self[:-1]).astype(np.float32)


def joined(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.positions) for mesh in meshes)])
    moved = [m._replace(triangles=m.triangles + s) for m, s in zip(meshes, starts, strict=False)]
    return Mesh(*map(np.concatenate, zip(*moved, strict=True)))


def sheet(grid: np.ndarray, material: Material, on_head: np.ndarray | float = 1.0) -> Mesh:
    """The surface through a (rows, columns, 3) grid of points."""
    rows, columns, _ = grid.shape
    normals = np.cross(*np.gradient(grid, axis=(0, 1)))
    uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), -1)
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return Mesh(
        grid.reshape(-1, 3),
        (normals / (np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-9)).reshape(-1, 3),
        uv.reshape(-1, 2),
        np.broadcast_to(on_head, (rows, columns)).ravel(),
        np.full(rows * columns, material),
        (corners + np.array([0, 1, columns, 1, columns + 1, columns])).reshape(-1, 3),
    )


def tube(path: np.ndarray, radius: np.ndarray | float, material: Material) -> Mesh:
    """A round tube along (n, 3) points, with one radius or one for each."""
    along = np.gradient(path, axis=0)
    side = np.cross(along, (0.3, 0.2, 1.0))
    side, up = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (side, np.cross(along, side)))
    angle = np.linspace(0, 2 * np.pi, 9)[:, None]
    ring = side[:, None] * np.cos(angle) + up[:, None] * np.sin(angle)
    return sheet(path[:, None] + np.reshape(radius, (-1, 1, 1)) * ring, material)


def lump(start: np.ndarray, end: np.ndarray, radius: float, material: Material) -> Mesh:
    """An ellipsoid between two points."""
    angle = np.linspace(0, np.pi, 9)
    path = start + (end - start) * (1 - np.cos(angle))[:, None] / 2
    return tube(path, radius * np.sin(angle), material)
