"""Random changes to training samples. Labels and landmarks follow every geometric one."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.occluders import OccluderAugmentation
from hpe_jax.geometry.crop import crop_transform
from hpe_jax.io.settings import Amount, Fraction, Probability

_LUMA = np.array([[0.299, 0.587, 0.114]])


@dataclass(frozen=True)
class GeometricAugmentation:
    """Random changes to where each crop lies."""

    flip: Probability = 0.5
    """The chance of a mirror image."""
    rotate: Probability = 0.5
    """The chance of an in-plane rotation."""
    rotate_deg: Amount = 45.0
    """Its largest angle, either way."""
    zoom: Fraction = 0.2
    """The crop's side changes by up to this fraction."""
    shift: Amount = 0.1
    """The crop's centre moves by up to this fraction of its side."""

    def transforms(
        self,
        centre: np.ndarray,
        side: np.ndarray,
        size: int,
        rng: np.random.Generator,
        clockwise_deg: np.ndarray | float = 0.0,
    ) -> np.ndarray:
        """A random crop transform round each of these squares, which may be turned already."""
        count = len(side)
        flip = rng.random(count) < self.flip
        angle = (rng.random(count) < self.rotate) * rng.uniform(-1, 1, count) * self.rotate_deg
        side = side * (1 + rng.uniform(-1, 1, count) * self.zoom)
        centre = centre + side[:, None] * rng.uniform(-1, 1, (count, 2)) * self.shift
        angle += np.where(flip, -1, 1) * clockwise_deg
        return crop_transform(centre, side, size, angle, flip)


@dataclass(frozen=True)
class LocatingAugmentation:
    """Crops as a model meets them before it has found the head."""

    loose: Probability = 0.25
    """The chance of a crop 0.55–2.3 times as large and up to 27% off centre."""
    upturned: Probability = 0.25
    """The chance that such a crop is at any roll."""
    stray: Probability = 0.05
    """The chance of a crop beside the head or of a small part of it, which shows no head."""
    paired: Probability = 0.0
    """The share of the other crops that show a head twice. The two poses are made to agree."""
    upright: bool = False
    """Start the other crops from the upright, as the estimator's are."""

    def kinds(
        self, count: int, rng: np.random.Generator, *, has_heads: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which rows are stray, which are loose, and each row's twin, or else the row itself."""
        is_stray = (rng.random(count) < self.stray) | (not has_heads)
        is_loose = (rng.random(count) < self.loose) & ~is_stray
        near, twins = np.flatnonzero(~is_stray & ~is_loose), np.arange(count)
        pairs = near[: len(near) // 2 * 2].reshape(-1, 2)
        pairs = pairs[rng.random(len(pairs)) < self.paired]
        twins[pairs] = pairs[:, ::-1]
        return is_stray, is_loose, twins

    def far_transforms(
        self,
        centre: np.ndarray,
        side: np.ndarray,
        size: int,
        rng: np.random.Generator,
        is_stray: np.ndarray,
        flip: float,
        *,
        has_heads: bool,
    ) -> np.ndarray:
        """A stray or else a loose crop transform for each of these squares."""
        count = len(side)
        zoom = np.exp(rng.uniform(*np.log(np.where(is_stray, [[0.12], [0.9]], [[0.55], [2.3]]))))
        reach = np.where(is_stray, 0.1 + zoom, 0.27 * zoom)
        if not has_heads:
            # The middle of a scene may be a false head, cut out by `scripts/false_heads.py`.
            is_central = rng.random(count) < 0.9
            zoom = np.where(is_central, rng.uniform(0.26, 0.52, count), zoom)
            reach = np.where(is_central, 0.04, 0.35)
        moved = centre + (side * reach)[:, None] * rng.uniform(-1, 1, (count, 2))
        angle = np.where(rng.random(count) < self.upturned, 180, 30) * rng.uniform(-1, 1, count)
        return crop_transform(moved, side * zoom, size, angle, rng.random(count) < flip)


@dataclass(frozen=True)
class PhotometricAugmentation:
    """Random changes to each crop's pixels."""

    occlusion: Probability = 0.3
    """The chance of a rectangle of one colour, with sides of 15–50% of the crop's."""
    blur: Probability = 0.2
    """The chance of a Gaussian blur, with a deviation of 0.3–1.5% of the crop's side."""
    brightness: Amount = 0.2
    """Brightness changes by up to this fraction of white."""
    contrast: Fraction = 0.3
    """Contrast changes by up to this fraction."""
    rgb_shift: Amount = 0.08
    """Each channel moves by up to this fraction of white."""
    grey: Probability = 0.0
    """The chance that colours fade, in half of the cases to black and white."""
    grain: Probability = 0.0
    """The chance of noise on every pixel, with a deviation of up to 3% of white."""
    distant: Probability = 0.0
    """The chance that a crop keeps only 15–50% of its resolution, as that of a small head does."""
    dark: Probability = 0.0
    """The chance of 4–40% of the brightness, with a sensor's noise."""

    def apply(self, crops: np.ndarray, rng: np.random.Generator, count: int, rows: slice) -> None:
        """Occlude, blur and recolour uint8 crops, in place, as `rows` of a batch of `count`."""
        size, by_row = crops.shape[1], dict(zip(range(count)[rows], crops, strict=True))
        for row in np.flatnonzero(rng.random(count) < self.occlusion).tolist():
            width, height = extent = np.ceil(size * rng.uniform(0.15, 0.5, 2)).astype(int)
            (x0, y0), colour = rng.integers(0, size - extent + 1), rng.integers(0, 256, 3)
            if row in by_row:
                by_row[row][y0 : y0 + height, x0 : x0 + width] = colour
        for row in np.flatnonzero(rng.random(count) < self.blur).tolist():
            deviation = size * rng.uniform(0.003, 0.015)
            if row in by_row:
                cv2.GaussianBlur(by_row[row], (0, 0), deviation, dst=by_row[row])

        gain = 1 + rng.uniform(-1, 1, (count, 1, 1)) * self.contrast
        offset = rng.uniform(-1, 1, (count, 1, 1)) * self.brightness
        offset = offset + rng.uniform(-1, 1, (count, 1, 3)) * self.rgb_shift
        levels = (np.arange(256)[:, None] - 127.5) * gain[rows] + 127.5 + 255 * offset[rows]
        tables = levels.round().clip(0, 255).astype(np.uint8)
        for crop, table in zip(crops, tables, strict=True):
            cv2.LUT(crop, table[None], dst=crop)
        for row in np.flatnonzero(rng.random(count) < self.grey).tolist():
            kept = max(0, rng.uniform(-1, 1))
            if row in by_row:
                cv2.transform(by_row[row], kept * np.eye(3) + (1 - kept) * _LUMA, dst=by_row[row])
        for row in np.flatnonzero(rng.random(count) < self.grain).tolist():
            deviation, seed = rng.uniform(0, 0.03 * 255), rng.integers(2**32)
            if row in by_row:
                noise = np.random.default_rng(seed).standard_normal(crops.shape[1:], np.float32)
                cv2.add(by_row[row], deviation * noise, dst=by_row[row], dtype=cv2.CV_8U)
        for row in np.flatnonzero(rng.random(count) < self.distant).tolist():
            side = math.ceil(size * rng.uniform(0.15, 0.5))
            if row in by_row:
                small = cv2.resize(by_row[row], (side, side), interpolation=cv2.INTER_AREA)
                cv2.resize(small, (size, size), by_row[row])
        for row in np.flatnonzero(rng.random(count) < self.dark).tolist() if self.dark else ():
            light, deviation = 0.04 * 10 ** rng.random(), rng.uniform(0, 2.5)
            seed = rng.integers(2**32)
            if row in by_row:
                by_row[row][:] = darkened(
                    by_row[row], light, deviation, np.random.default_rng(seed)
                )


def darkened(image: np.ndarray, light: float, noise: float, rng: np.random.Generator) -> np.ndarray:
    """With a share of its brightness, and noise with a deviation of so many grey levels."""
    grain = noise * rng.standard_normal(image.shape, np.float32)
    return (image * np.float32(light) + grain).round().clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class LandmarkAugmentation:
    """Random changes to each set of landmarks, as other faces and other detectors would make."""

    tumble: Probability = 0.0
    """The chance of a turn to a uniformly random pose. Not for a model that also reads the crop."""
    tilt_deg: Amount = 0.0
    """The deviation of a small turn about each axis. Not for such a model either."""
    stretch: Amount = 0.0
    """The face's width, height and depth each change by up to this fraction."""
    depth_scale: Amount = 0.0
    """z is multiplied or divided by up to 1 plus this."""
    noise: Amount = 0.0
    """Each coordinate gets noise, with a deviation of up to this fraction of the face's radius."""

    def apply(
        self, points: np.ndarray, poses: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The changed (n, count, 3) points and their poses."""
        if self == LandmarkAugmentation():
            return points, poses
        count = len(points)
        # Quaternions near (0, 0, 0, 1) are small turns, and normal ones are uniform.
        xyzw = rng.normal(size=(count, 4))
        small = rng.random(count) >= self.tumble
        xyzw[small] = xyzw[small] * (*[np.radians(self.tilt_deg) / 2] * 3, 0) + (0, 0, 0, 1)
        turned = Rotation.from_quat(xyzw).as_matrix() @ poses
        linear = turned * (1 + rng.uniform(-1, 1, (count, 1, 3)) * self.stretch) @ poses.mT
        linear[:, 2] *= (1 + self.depth_scale) ** rng.uniform(-1, 1, (count, 1))
        points = points @ linear.mT.astype(points.dtype)
        if self.noise:
            radius = np.sqrt(points.var(1).sum(-1))
            deviation = (radius * rng.uniform(0, self.noise, count)).astype(np.float32)
            points += deviation[:, None, None] * rng.standard_normal(points.shape, np.float32)
        return points, turned


@dataclass(frozen=True)
class Augmentation:
    geometric: GeometricAugmentation
    photometric: PhotometricAugmentation | None = None
    landmark: LandmarkAugmentation | None = None
    locating: LocatingAugmentation = LocatingAugmentation()
    occluders: OccluderAugmentation | None = None

    def crops(
        self,
        samples: Dataset,
        transforms: np.ndarray,
        size: int,
        rng: np.random.Generator,
        rows: slice,
        onto: np.ndarray | None = None,
    ) -> np.ndarray:
        """The painted crops of `rows`, as they would come out in the whole batch."""
        crops = samples.select(rows).crops(transforms[rows], size, onto)
        if self.occluders:
            self.occluders.apply(crops, samples, transforms, rng, rows)
        if self.photometric:
            self.photometric.apply(crops, rng, len(samples), rows)
        return crops


UNCHANGED = Augmentation(GeometricAugmentation(flip=0, rotate=0, zoom=0, shift=0))
