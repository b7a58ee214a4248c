"""Model-label faces by FaceMesh and gads-mesh, and turn them to larger yaws on their meshes.

    python scripts/mesh_labels.py FACEMESH_FILE 300w_lp:PATH NAME:PATH OUT MOST_FACES TURNS

Writes the `csv` datasets OUT/faces and, with TURNS views of each face, OUT/turned. A face is kept
where its mirror image gives the same pose. 300W-LP shows where its 68 landmarks lie on the mesh.
Faces that have a pose and landmarks keep them.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from csv_folder import Folder, Head
from scipy.spatial.transform import Rotation
from turning import Surface, further_turn

import hpe_jax
from hpe_jax import rotations
from hpe_jax.data.dataset import Dataset
from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.crop import crop_transform, transform_points, warp
from hpe_jax.geometry.head_box import head_box_of
from hpe_jax.inference.posing.facemesh import FaceMesh

_FLIP = np.diag([-1.0, 1, 1])
_MOST_DISAGREEMENT_DEG = 5
# Past this angle from the camera, FaceMesh flattens faces.
_MOST_TURN_DEG = 50
# The written pictures' side, in pixels and in heads.
_SIZE, _SPAN = 224, 1.65


class Face(NamedTuple):
    row: int
    picture: np.ndarray
    mesh: np.ndarray
    pose: np.ndarray


def meshed(samples: Dataset, landmarker: FaceMesh) -> Iterator[Face]:
    """The faces whose mirror image agrees, each with the mean of both readings."""
    estimator = hpe_jax.load("gads-mesh")
    twins = estimator.model.config.landmarks.mirror
    for chunk in samples.chunks(64, f"Meshing {samples.source}"):
        pictures, boxes = chunk.stored()
        pairs = []
        for picture, (x0, y0, x1, y1) in zip(pictures, boxes, strict=True):
            width = picture.shape[1]
            mirrored = landmarker(cv2.flip(picture, 1), np.array([width - x1, y0, width - x0, y1]))
            pairs.append([landmarker(picture, np.array([x0, y0, x1, y1])), mirrored])
        meshes = np.array(pairs)
        poses = np.array(estimator.from_landmarks(meshes).rotation)
        poses[:, 1] = _FLIP @ poses[:, 1] @ _FLIP
        gaps = np.degrees(rotations.geodesic_distance(poses[:, 0], poses[:, 1]))
        for index in np.flatnonzero(gaps < _MOST_DISAGREEMENT_DEG):
            pose, picture = Rotation.from_matrix(poses[index]).mean().as_matrix(), pictures[index]
            mirrored = meshes[index, 1, twins] @ _FLIP + (picture.shape[1], 0, 0)
            if pose[2, 2] > np.cos(np.radians(_MOST_TURN_DEG)):
                yield Face(chunk.rows[index], picture, (meshes[index, 0] + mirrored) / 2, pose)


class Landmarker:
    """A ridge regression from a mesh to the 68 landmarks, both in the head's own frame."""

    def __init__(self, known: Dataset, landmarker: FaceMesh) -> None:
        known = known.select(known["rotation"][:, 2, 2] > np.cos(np.radians(_MOST_TURN_DEG)))
        x, y = [], []
        for face in meshed(known.select(slice(None, None, -(-len(known) // 800))), landmarker):
            points = known.columns["landmarks"][face.row]
            x.append(self._in_head(face.mesh, face).ravel())
            y.append(self._in_head(points - (0, 0, points[:, 2].mean()), face, level=False).ravel())
        self._from, self._to = np.mean(x, 0), np.mean(y, 0)
        centred = x - self._from
        ridge = centred.T @ centred + 0.002 * len(x) * np.eye(len(self._from))
        self._slopes = np.linalg.solve(ridge, centred.T @ (y - self._to))

    def __call__(self, face: Face) -> np.ndarray:
        flat = (self._in_head(face.mesh, face).ravel() - self._from) @ self._slopes + self._to
        middle, radius = self._frame(face)
        return flat.reshape(68, 3) @ face.pose.T * radius + middle * (1, 1, 0)

    @staticmethod
    def _frame(face: Face) -> tuple[np.ndarray, float]:
        return face.mesh.mean(0), float(np.sqrt(face.mesh.var(0).sum()))

    def _in_head(self, points: np.ndarray, face: Face, level: bool = True) -> np.ndarray:
        middle, radius = self._frame(face)
        return (points - middle * (1, 1, level)) @ face.pose / radius


def tilted(mesh: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The mesh with the depth that the landmarks imply."""
    # The jaw's landmarks may be hidden, and then lie under other points of the mesh.
    inner = landmarks[17:]
    nearest = np.linalg.norm(inner[:, None, :2] - mesh[:, :2], axis=-1).argmin(1)
    terms = np.column_stack([mesh[:, :2], np.ones(len(mesh))])
    tilt = np.linalg.lstsq(terms[nearest], inner[:, 2] - mesh[nearest, 2])[0]
    return mesh + (terms @ tilt)[:, None] * (0, 0, 1)


def main(model: str, known: str, source: str, out: str, most: str, turns: str) -> None:
    cv2.setNumThreads(1)
    landmarker, rng = FaceMesh(Path(model)), np.random.default_rng(0)
    landmarks_of, samples = Landmarker(open_dataset(known), landmarker), open_dataset(source)
    faces, turned = Folder(Path(out, "faces")), Folder(Path(out, "turned"))
    has_labels = samples.has_poses
    for face in meshed(samples.select(rng.permutation(len(samples))[: int(most)]), landmarker):
        points, pose = landmarks_of(face), face.pose
        if has_labels:
            left, top, pixel = samples.columns["placement"][face.row]
            points = (samples.columns["landmarks"][face.row] - (left, top, 0)) / pixel
            pose = samples.columns["rotation"][face.row]
        mesh = tilted(face.mesh, points)
        x0, y0, x1, y1 = head_box_of(points, pose)
        crop = crop_transform(np.array([x0 + x1, y0 + y1]) / 2, _SPAN * (x1 - x0), _SIZE)
        picture, group = warp(face.picture, crop, _SIZE), samples.columns["group"][face.row]
        points, mesh = transform_points(crop, points), transform_points(crop, mesh)
        faces.add(picture, group, [Head(pose, points)])
        surface = Surface(picture, mesh, points, pose)
        for _ in range(int(turns)):
            turn = further_turn(pose, rng)
            head = Head(turn @ pose, surface.moved(points, turn))
            turned.add(surface.turned(turn), group, [head])
    faces.close()
    turned.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
