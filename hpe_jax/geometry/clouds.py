"""Faces as 3D point clouds, whatever the layout and the detector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpe_jax.geometry.layouts import Layout

# A cloud thinner than this, against its width, has no depth to speak of. A face is at about 0.5.
_FLAT = 0.03
# A point this many face radii from where the best affine fit of the mean face puts it is no part
# of a face. Open mouths and detectors' errors stay well below.
_STRAY = 0.8
# The same for the root mean square over all points.
_SHAPELESS = 0.4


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

    def screen(self, points: np.ndarray) -> np.ndarray:
        """(n, count, 3) clouds with z away from the camera, or all NaN where they are no face.

        A face has a handedness, so an affine fit of the mean face shows which way z points.
        """
        cloud, usable = unit_clouds(points)
        face = np.array(self.mean_face, cloud.dtype)
        affine = np.linalg.pinv(face) @ cloud
        misfit = np.square(cloud - face @ affine).sum(-1)
        volume = np.linalg.det(affine)
        usable &= (np.abs(volume) > _FLAT) & (misfit.max(-1) < _STRAY**2)
        usable &= misfit.mean(-1) < _SHAPELESS**2
        signs = np.ones((len(points), 1, 3), points.dtype)
        signs[volume < 0, 0, 2] = -1
        signs[~usable] = np.nan
        return points * signs


def unit_clouds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Clouds centred and scaled to a root-mean-square radius of 1, and which of them could be.

    The others, with a non-finite point or all points in one place, are zero.
    """
    usable = np.isfinite(points).all((1, 2))
    cloud = np.where(usable[:, None, None], points, 0)
    cloud -= np.full((1, cloud.shape[1]), 1 / cloud.shape[1], cloud.dtype) @ cloud
    radius = np.sqrt(np.einsum("npk,npk->n", cloud, cloud) / cloud.shape[1])
    usable &= (radius > 0) & np.isfinite(radius)
    return cloud / np.where(usable, radius, np.inf)[:, None, None], usable


def mean_face(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The mean of (n, count, 3) clouds turned back by their poses, whichever way their z points."""
    cloud, usable = unit_clouds(points)
    # With z the wrong way, the turned-back clouds disagree and their mean shrinks.
    means = [((cloud * (1, 1, z))[usable] @ poses[usable]).sum(0) for z in (1, -1)]
    return unit_clouds(max(means, key=lambda mean: float(np.linalg.norm(mean)))[None])[0][0]


def as_clouds(points: object, layout: Layout, image_size: object = None) -> np.ndarray:
    """A user's (..., count, 3) points as floats in one unit; `image_size` is (..., 2)."""
    try:
        array: np.ndarray = np.ma.filled(np.ma.asarray(points, float), np.nan)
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

    present = array[np.isfinite(array).all((-2, -1))][:1000]
    extents = np.ptp(present, axis=1)
    spread = extents[:, :2].max(-1) > 0
    present, extents = present[spread], extents[spread]
    if len(present) and (extents[:, 2] < _FLAT * extents[:, :2].max(-1)).all():
        raise ValueError("these landmarks are 2D: z is constant, or in a smaller unit than x and y")
    # A face that reaches out of the picture has normalised coordinates a little past 0–1.
    looks_normalised = len(present) and np.median(np.abs(present[..., :2]).max((1, 2))) < 3
    if image_size is None:
        if layout.normalised and looks_normalised:
            raise ValueError(
                "these landmarks are normalised by the picture's width and height, which skews the "
                "pose: give image_size=(width, height) or --image-size WIDTH HEIGHT; "
                "1 1 if x, y and z already share a unit"
            )
        return array
    size = np.asarray(image_size, float)
    if size.shape not in ((2,), (*array.shape[:-2], 2)) or (size <= 0).any():
        raise ValueError(f"expected the image size as (width, height), got {image_size}")
    if len(present) and not looks_normalised and (size != 1).any():
        raise ValueError("these landmarks are in pixels already: give no image size")
    return array * size[..., None, [0, 1, 0]]
