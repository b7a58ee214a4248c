"""Faces as 3D point clouds, whatever the layout and the detector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpe_jax.geometry.layouts import Layout

# A cloud thinner than this, against its width, has no depth to speak of. A face is at about 0.5.
_FLAT = 0.03
# A point this many face radii from where the best affine fit of the mean face puts it is no part
# of a face. Open mouths and detectors' errors stay well below.
_STRAY = 0.8
# The same for the root mean square over all points.
_SHAPELESS = 0.4
# In AFLW2000, the depth of a face against its other sides varies by less than this factor.
_OTHER_UNIT = 1.25

NORMALISED = (
    "these landmarks are normalised by the picture's width and height, which skews the pose: give "
    "image_size=(width, height) or --image-size WIDTH HEIGHT; 1 1 if x, y and z share a unit"
)


@dataclass(frozen=True)
class LandmarkInput:
    """The points that a model takes."""

    layout: Layout
    mean_face: tuple[tuple[float, float, float], ...]
    """Their mean over the training data, in the identity pose: centred, and of radius 1."""

    @cached_property
    def mirror(self) -> np.ndarray:
        """For each point, the one on the other side of the face."""
        from scipy.optimize import linear_sum_assignment

        face = np.array(self.mean_face)
        return linear_sum_assignment(((face[:, None] * (-1, 1, 1) - face) ** 2).sum(-1))[1]

    @cached_property
    def _face_inverse(self) -> np.ndarray:
        return np.linalg.pinv(np.array(self.mean_face))

    def affine_fits(self, clouds: np.ndarray) -> np.ndarray:
        """(n, 3, 3) maps that take the mean face nearest to (n, count, 3) clouds, once centred."""
        return (self._face_inverse @ (clouds - clouds.mean(1, keepdims=True))).mT

    def with_depth_to_scale(self, clouds: np.ndarray) -> np.ndarray:
        """The clouds with z in the unit of x and y, wherever it is plainly in another."""
        with np.errstate(all="ignore"):
            scales = np.linalg.norm(self.affine_fits(clouds), axis=-1)
            factors = scales[:, :2].mean(-1) / scales[:, 2]
            factors[(abs(np.log(factors)) < np.log(_OTHER_UNIT)) | (factors > 1e5)] = 1
            return clouds * factors[:, None, None] ** np.array([0, 0, 1])

    def excess_rolls(self, clouds: Any) -> Any:
        """(n,) radians by which `unit_clouds` are turned in the picture beyond 45° from upright."""
        xp, face = clouds.__array_namespace__(), np.array(self.mean_face, clouds.dtype)
        x, y = (xp.matmul(np.linalg.pinv(face), axis) for axis in clouds[:2])
        rolls = xp.atan2(y[0] - x[1], x[0] + y[1])
        return rolls - xp.clip(rolls, -np.pi / 4, np.pi / 4)

    def screen(self, points: np.ndarray) -> np.ndarray:
        """(n, count, 3) clouds with z away from the camera, or all NaN where they are no face."""
        return points * self.axis_signs(unit_clouds(points.T)).T

    def axis_signs(self, clouds: Any) -> Any:
        """(3, 1, n) factors that turn `unit_clouds`' z away from the camera; NaN if it is no face.

        A face has a handedness, so an affine fit of the mean face shows which way z points.
        """
        xp, face = clouds.__array_namespace__(), np.array(self.mean_face, clouds.dtype)
        fits = [xp.matmul(np.linalg.pinv(face), axis) for axis in clouds]
        misfit = sum(
            (axis - sum(face[:, k, None] * fit[k][None] for k in range(3))) ** 2
            for axis, fit in zip(clouds, fits, strict=True)
        )
        volume = (fits[0] * xp.cross(fits[1], fits[2], axis=0)).sum(0)
        is_face = (abs(volume) > _FLAT) & (xp.max(misfit, 0) < _STRAY**2)
        is_face &= xp.mean(misfit, 0) < _SHAPELESS**2
        one = xp.where(is_face, xp.ones_like(volume), np.nan)
        return xp.stack([one, one, one * xp.sign(volume)])[:, None]


def unit_clouds(points: Any) -> Any:
    """(3, count, n) clouds, in NumPy or JAX, centred and scaled to a root-mean-square radius of 1.

    One with a non-finite point, or with all points in one place, is NaN. With the clouds along the
    last axis, many are worked on at once.
    """
    with np.errstate(all="ignore"):
        clouds = points - points.mean(1, keepdims=True)
        return clouds / (clouds * clouds).sum(0, keepdims=True).mean(1, keepdims=True) ** 0.5


def rolled(vectors: Any, radians: Any) -> Any:
    """(3, ..., n) vectors, each turned about z from x towards y."""
    xp, (x, y, z) = vectors.__array_namespace__(), vectors
    cos, sin = xp.cos(radians), xp.sin(radians)
    return xp.stack([cos * x - sin * y, sin * x + cos * y, z])


def mean_face(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The mean of (n, count, 3) clouds turned back by their poses, whichever way their z points."""
    clouds = unit_clouds(points.T).T
    usable = np.isfinite(clouds).all((1, 2))
    # With z the wrong way, the turned-back clouds disagree and their mean shrinks.
    means = [((clouds * (1, 1, z))[usable] @ poses[usable]).sum(0) for z in (1, -1)]
    return unit_clouds(max(means, key=lambda mean: float(np.linalg.norm(mean))).T).T


def as_clouds(points: object, layout: Layout, image_size: object = None) -> np.ndarray:
    """A user's (..., count, 3) points as floats in one unit; `image_size` is (..., 2)."""
    try:
        is_ready = type(points) is np.ndarray and points.dtype in (np.float32, np.float64)
        array: Any = points if is_ready else np.ma.filled(np.ma.asarray(points, float), np.nan)
    except (TypeError, ValueError):
        raise ValueError(
            "expected landmarks as an array of numbers, with NaN where missing"
        ) from None
    counts = " or ".join(map(str, layout.points))
    if array.ndim >= 2 and array.shape[-1] == 2:
        raise ValueError(
            f"these landmarks are 2D, of shape {array.shape}; the model needs x, y and z"
        )
    if array.ndim < 2 or array.shape[-1] != 3 or array.shape[-2] not in layout.points:
        raise ValueError(
            f"expected {counts} points, of shape (..., {counts}, 3), got {array.shape}"
        )
    array = array[..., : layout.count, :]

    _, extents = _first_present(array.reshape(-1, layout.count, 3))
    if len(extents) and (extents[:, 2] < _FLAT * extents[:, :2].max(-1)).all():
        raise ValueError("these landmarks are 2D: z is constant, or in a smaller unit than x and y")
    if image_size is None and not layout.normalised:
        return array
    looks_normalised = is_normalised(array)
    if image_size is None:
        if looks_normalised:
            raise ValueError(NORMALISED)
        return array
    size = np.asarray(image_size, float)
    if size.shape not in ((2,), (*array.shape[:-2], 2)) or (size <= 0).any():
        raise ValueError(f"expected the image size as (width, height), got {image_size}")
    if len(extents) and not looks_normalised and (size != 1).any():
        raise ValueError("these landmarks are in pixels already: give no image size")
    return array * size[..., None, [0, 1, 0]]


def is_normalised(points: np.ndarray) -> bool:
    """Whether (..., count, axes) points are small enough to be fractions of a picture."""
    present, _ = _first_present(points.reshape(-1, *points.shape[-2:]))
    # A face that reaches out of the picture has normalised coordinates a little past 0–1.
    return bool(len(present) and np.median(np.abs(present[..., :2]).max((1, 2))) < 3)


def _first_present(clouds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some clouds that are finite and spread out, if there are any, and their extents."""
    for start in range(0, max(len(clouds), 1), 1000):
        some = clouds[start : start + 1000]
        with np.errstate(invalid="ignore"):
            extents = np.ptp(some.mT.copy(), axis=-1)
        is_present = np.isfinite(extents).all(-1) & extents[:, :2].any(-1)
        if is_present.any():
            break
    return some[is_present], extents[is_present]
