"""Telling when the axes of somebody's landmarks are not ours: x right, y down, and one unit."""

import numpy as np

from hpe_jax.geometry.clouds import NORMALISED

# Of random poses, a quarter are upside down and turned away, and half are turned away.
_MOST = 0.8
# In AFLW2000, nine faces in ten are within the first factor of the mean face's height against its
# width, and all but one within the second.
_UNUSUAL, _SQUEEZED = 1.12, 1.4
_FLATTENED = 2.2


def check_axes(fits: np.ndarray, cloud: np.ndarray, image_size: object, from_behind: bool) -> None:
    """Raise an error that names the cause, if most of the faces show one.

    Args:
        fits: (n, 3, 3) affine maps from the mean face to the faces.
        cloud: One of the faces, for the range of its coordinates.
        image_size: What the points were multiplied by, if anything.
        from_behind: Whether heads may be seen from behind. Mirrored faces look just like those.
    """
    scales = np.linalg.norm(fits, axis=-1)
    turns = fits / scales[..., None]
    # The cosine of the angle between the face's direction and the camera's, whichever way z points.
    facing = turns[:, 0, 0] * turns[:, 1, 1] - turns[:, 0, 1] * turns[:, 1, 0]
    height, depth = np.exp(abs(np.log(scales[:, 1:] / scales[:, :1]).mean(0)))
    are_fractions = image_size is None and abs(cloud[:, :2] - 0.5).max() < 0.7
    if are_fractions and height > _UNUSUAL:
        raise ValueError(NORMALISED)
    if ((facing < 0.2) & (turns[:, 1, 1] < 0)).mean() > _MOST:
        cause = "are upside down and turned away, so y may point up: negate y"
    elif ((facing < -0.1) & (not from_behind or np.linalg.det(turns) < 0)).mean() > _MOST:
        cause = "are turned away from the camera, so they may be mirrored: negate x"
    elif not from_behind and abs(turns[:, 2, 1]).mean() > 0.85:
        cause = "look straight up or down, so z may be the upright axis: make it y, pointing down"
    elif height > _SQUEEZED:
        cause = "are squeezed: scale x and y to one unit, by the right width and height"
    elif depth > _FLATTENED:
        cause = "have z in another unit than x and y: scale it"
    else:
        return
    raise ValueError(
        f"these faces {cause}; if the points are right, give check_axes=False or --no-check-axes"
    )


def fault_against(fits: np.ndarray, poses: np.ndarray) -> str | None:
    """What is wrong with the axes of faces whose true poses are known, if anything."""
    rows = np.linalg.norm(fits, axis=-1)
    x, y, _ = ((fits * poses).sum(-1) < 0).mean(0)
    if max(x, y) > _MOST:
        return "are mirrored: negate x" if x > y else "have y pointing up: negate it"
    # Over many people, the shapes of their faces average out.
    if abs(np.log(rows[:, 1] / rows[:, 0]).mean()) > np.log(_UNUSUAL + 0.3 / len(fits) ** 0.5):
        return "are squeezed: give them in pixels, or add image_width and image_height"
    return None
