"""Label faces that have 68 2D landmarks with a pose and 3D landmarks, as a `csv` dataset.

    python scripts/fit_poses.py 300w_lp:PATH FOLDER [LABELS] > FOLDER/poses.csv

Each picture in FOLDER needs a 300-W `NAME.pts` beside it, or a 300W-LP `NAME_pts.mat` anywhere.
A face made of the 300W-LP shapes' principal components is turned and scaled to fit the points.
LABELS holds 300W-LP's `.mat` files: a picture that has one of them keeps its pose.
"""

import re
import sys
from collections.abc import Callable
from pathlib import PurePosixPath

import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.face68 import MIRROR, reference_head
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pose_tables import QUATERNION
from hpe_jax.io.tables import format_rows
from hpe_jax.io.tree import Tree
from hpe_jax_datasets.mat_files import read_mat, rotation_of
from hpe_jax_datasets.the300w_lp import photo_of

_MODES = 40
# How far each point may be from the face, in distances between the eyes' corners.
_NOISE = 0.015


def marks_to_projections(
    marks: np.ndarray, projected: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """A ridge regression from where people mark the points to where the 3D landmarks are seen.

    People mark the jaw along the silhouette, which is no fixed place on the head.
    """
    inner = reference_head()[17:, :2] @ (1, 1j)
    inner -= inner.mean()

    def frame(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = points[..., 17:, :] @ (1, 1j)
        return flat.mean(-1, keepdims=True), (flat @ inner.conj() / np.vdot(inner, inner))[
            ..., None
        ]

    both = [np.concatenate([p, p[:, list(MIRROR)] * (-1, 1)]) for p in (marks, projected)]
    origin, turn = frame(both[0])
    x, y = (((p @ (1, 1j) - origin) / turn).view(float) for p in both)
    centred = x - x.mean(0)
    slopes = np.linalg.solve(centred.T @ centred + 0.3 * np.eye(136), centred.T @ (y - x))

    def convert(points: np.ndarray) -> np.ndarray:
        origin, turn = frame(points)
        flat = ((points @ (1, 1j) - origin) / turn).view(float)
        flat += (y - x).mean(0) + (flat - x.mean(0)) @ slopes
        return (flat.view(complex) * turn + origin).view(float).reshape(68, 2)

    return convert


def shape_modes(landmarks: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """(modes, 68, 3) changes to the reference head, each of one standard deviation."""
    shapes = (landmarks - landmarks.mean(1, keepdims=True)) @ rotations
    shapes /= (shapes * reference_head()).sum((1, 2), keepdims=True) / (reference_head() ** 2).sum()
    shapes = np.concatenate([shapes, shapes[:, list(MIRROR)] * (-1, 1, 1)]) - reference_head()
    variances, modes = np.linalg.eigh(np.cov(shapes.reshape(len(shapes), -1).T))
    return (modes[:, -_MODES:] * np.sqrt(variances[-_MODES:])).T.reshape(-1, 68, 3)


def fit(
    points: np.ndarray, modes: np.ndarray, known: Rotation | None = None
) -> tuple[Rotation, np.ndarray]:
    """The likeliest (68, 3) landmarks and, unless it is `known`, pose, by Gauss-Newton."""
    origin = points.mean(0)
    u, scales, vt = np.linalg.svd(np.linalg.lstsq(reference_head(), points - origin)[0].T, False)
    pose, scale = Rotation.from_matrix([*(u @ vt), np.cross(*(u @ vt))]), scales.mean()
    pose, weights = pose if known is None else known, np.zeros(len(modes))
    for _ in range(12):
        turn = pose.as_matrix()
        face = (reference_head() + np.tensordot(weights, modes, 1)) @ turn.T
        axes = np.eye(3)[:, None]
        changes = [np.cross(axes, face), face[None], axes[:2] + 0 * face, modes @ turn.T]
        jacobian = (np.concatenate(changes)[..., :2] / _NOISE).reshape(6 + len(modes), -1)
        residual = (((points - origin) / scale - face[:, :2]) / _NOISE).ravel()
        prior = np.diag([0 if known is None else 1e15] * 3 + [0] * 3 + [1] * len(modes))
        step = np.linalg.solve(
            jacobian @ jacobian.T + prior, jacobian @ residual - np.pad(weights, (6, 0))
        )
        pose, weights = Rotation.from_rotvec(step[:3]) * pose, weights + step[6:]
        origin, scale = origin + scale * step[4:6], scale * np.exp(step[3])
    return pose, scale * face + np.append(origin, 0)


def labelled_poses(folder: str) -> Callable[[str, np.ndarray | None], Rotation | None]:
    """Finds the pose of a view by its name, and that of a photo by its marked points."""
    tree = Tree(folder)
    files = {PurePosixPath(name).stem: name for name in tree.names}
    photos = [name for name in tree.names if name.endswith("_0.mat")]

    def shape(points: np.ndarray) -> np.ndarray:
        return (points - points.mean(0)) / points.std(0)

    shapes = np.array([shape(read_mat(tree, name, pt2d=(2, 68))[0].T) for name in photos])

    def find(stem: str, marks: np.ndarray | None) -> Rotation | None:
        file = files.get(stem)
        if marks is not None and (gaps := abs(shapes - shape(marks)).max((1, 2))).min() < 1e-3:
            file = photos[gaps.argmin()]
        if file is None:
            return None
        return Rotation.from_matrix(rotation_of(*read_mat(tree, file, Pose_Para=(1, 7))))

    return find


def main(source: str, folder: str, labels: str | None = None) -> None:
    pose_of = labelled_poses(labels) if labels else lambda *_: None
    known, tree = open_dataset(source), Tree(folder)
    modes = shape_modes(known["landmarks"].astype(float), known["rotation"])
    # The first view of each face is the photo itself, which `pt2d` was marked on.
    photos = known.select(known.where("file", lambda f: f.endswith("_0.jpg") and "_Flip" not in f))
    makers = Tree(source.partition(":")[2])
    mats = {"/".join(name.split("/")[-2:]): name for name in makers.names}
    marks = [read_mat(makers, mats[f"{f[:-4]}.mat"], pt2d=(2, 68))[0].T for f in photos["file"]]
    from_marks = marks_to_projections(np.array(marks), photos["landmarks"][..., :2].astype(float))
    by_name = {PurePosixPath(name).name: name for name in tree.names}
    header = ["file", "group", *QUATERNION, *(f"{axis}_{n}" for n in range(68) for axis in "xyz")]
    rows: list[list[object]] = [[*header]]
    for name in filter(is_picture, tree.names):
        stem, marked = PurePosixPath(name).stem, None
        if file := by_name.get(f"{stem}_pts.mat"):
            (points,) = read_mat(tree, file, pts_3d=(68, 2))
        else:
            # LFPW's two folders use the same names.
            marks_file = tree.require(str(PurePosixPath(name).with_suffix(".pts")))
            numbers = re.findall(rb"-?[\d.]+", tree.read(marks_file))
            points = from_marks(marked := np.array(numbers[-136:], float).reshape(68, 2))
        pose, landmarks = fit(points, modes, pose_of(stem, marked))
        rows.append(
            [
                name,
                photo_of(stem),
                *pose.as_quat(scalar_first=True).tolist(),
                *landmarks.ravel().tolist(),
            ]
        )
    sys.stdout.write(format_rows(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
