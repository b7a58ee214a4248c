"""A dataset made harder in one way at a time, the same for every model and every run."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import jax
import numpy as np

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.occluders import Occluder, mask
from hpe_jax.geometry.boxes import box_of, centre_of, size_of, square_at
from hpe_jax.geometry.crop import crop_transform, transform_points, transform_rotation
from hpe_jax.geometry.face68 import reference_head

# A picture spans this many boxes, and has this many pixels.
_REACH, _SIZE = 4, 448
_SMALL_FACE = 28
_painted = jax.jit(Occluder.painted_on)


def _roll(samples: Dataset) -> Dataset:
    angles = np.random.default_rng(0).uniform(-180, 180, len(samples))
    return recropped(samples, _SIZE, angles)


def _mask(samples: Dataset) -> Dataset:
    samples = recropped(samples)
    poses, boxes = samples.seen_rotations(), samples["box"]
    guess = reference_head() @ poses.mT
    guess *= (size_of(boxes).max(-1) / size_of(box_of(guess)).max(-1))[:, None, None]
    guess[..., :2] += (centre_of(boxes) - centre_of(box_of(guess)))[:, None]
    points = np.where(np.isnan(samples["landmarks"]), guess, samples["landmarks"])

    def masked(row: int) -> np.ndarray:
        picture = samples.read_picture(row)
        if poses[row, 2, 2] <= 0:
            return picture
        painted = _painted(
            mask(points[row], np.random.default_rng(row)), picture.astype(np.float32)
        )
        return np.asarray(painted, np.uint8)

    return replace(samples, read_picture=masked)


def _dark(samples: Dataset) -> Dataset:
    samples = recropped(samples)

    def darkened(row: int) -> np.ndarray:
        noise = np.random.default_rng(row).standard_normal((_SIZE, _SIZE, 3), np.float32)
        return (0.1 * samples.read_picture(row) + noise).round().clip(0, 255).astype(np.uint8)

    return replace(samples, read_picture=darkened)


def _blur(samples: Dataset) -> Dataset:
    samples = recropped(samples)
    read, deviation = samples.read_picture, 0.03 * _SIZE / _REACH
    return replace(samples, read_picture=lambda row: cv2.GaussianBlur(read(row), (0, 0), deviation))


def _box_noise(samples: Dataset) -> Dataset:
    rng, sizes = np.random.default_rng(0), size_of(samples["box"])
    centres = centre_of(samples["box"]) + sizes * rng.choice((-0.1, 0.1), sizes.shape)
    boxes = square_at(centres, sizes * rng.uniform(0.8, 1.6, (len(sizes), 1)))
    return samples.with_column("box", boxes)


STRESSES: dict[str, Callable[[Dataset], Dataset]] = {
    "roll": _roll,
    "mask": _mask,
    "dark": _dark,
    "blur": _blur,
    "low_resolution": lambda samples: recropped(samples, _REACH * _SMALL_FACE),
    "box_noise": _box_noise,
}


def recropped(
    samples: Dataset, size: int = _SIZE, clockwise_deg: np.ndarray | float = 0.0
) -> Dataset:
    """Each sample in a picture of its own, with its labels as that shows them."""
    boxes, count = samples["box"], len(samples)
    sides = size_of(boxes).max(-1)
    transforms = crop_transform(centre_of(boxes), _REACH * sides, size, clockwise_deg)
    points = transform_points(transforms, samples["landmarks"])
    kept = square_at(np.full((count, 2), size / 2), size_of(boxes) * size / _REACH / sides[:, None])
    is_turned = np.isfinite(points).all((1, 2)) & (np.asarray(clockwise_deg) != 0)
    seen = transform_rotation(transforms, samples.seen_rotations())
    columns = {name: samples[name] for name in samples.columns} | {
        "file": np.array([f"{row}/{file}" for row, file in enumerate(samples["file"])], object),
        "box": np.where(is_turned[:, None], box_of(points), kept),
        "landmarks": points,
        "rotation": (samples["ray"] @ seen).astype(np.float32),
        "placement": np.tile([0.0, 0, 1], (count, 1)),
    }
    return replace(
        samples,
        columns=columns,
        rows=np.arange(count),
        read_picture=lambda row: samples.select(np.s_[row : row + 1]).crops(
            transforms[[row]], size
        )[0],
        read_original=None,
        pictures_key=None,
    )
