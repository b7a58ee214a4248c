"""Random changes to training samples. Labels and landmarks follow every geometric one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.data.dataset import SHELVED, Dataset
from hpe_jax.data.occluders import OccluderAugmentation
from hpe_jax.data.photometric import PhotometricAugmentation
from hpe_jax.data.resident import Window
from hpe_jax.geometry.crop import crop_transform, transform_points
from hpe_jax.io.settings import Amount, Fraction, Probability
from hpe_jax.kinds.kind import Batch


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
            is_central = rng.random(count) < 0.7
            zoom = np.where(is_central, rng.uniform(0.26, 0.52, count), zoom)
            reach = np.where(is_central, 0.04, 0.35)
        moved = centre + (side * reach)[:, None] * rng.uniform(-1, 1, (count, 2))
        angle = np.where(rng.random(count) < self.upturned, 180, 30) * rng.uniform(-1, 1, count)
        return crop_transform(moved, side * zoom, size, angle, rng.random(count) < flip)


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
        behind: Sequence[tuple[Dataset, np.ndarray]] = (),
    ) -> Batch:
        """The `rows` of the whole batch's `crops`, which `finished` turns into `images`.

        Where a picture ends, the crops of `behind` show, of which the last is uppermost.
        """
        crops: dict[str, Any] = {}
        if self.occluders:
            points = transform_points(transforms, samples["landmarks"])
            crops["occluders"] = self.occluders.draw(points, samples.seen_rotations(), rng)
        if self.photometric:
            crops["changes"] = self.photometric.draw(len(samples), size, rng)
        layers = [
            (some.select(rows), each[rows]) for some, each in [*behind, (samples, transforms)]
        ]
        crops = jax.tree.map(lambda column: column[rows], crops)
        if SHELVED in samples.columns:
            crops["windows"] = [Window.of(*layer) for layer in layers]
        else:
            for some, each in layers:
                crops["pixels"] = some.crops(each, size, crops.get("pixels"))
        return {"crops": jax.tree.map(_narrowed, crops)}

    def finished(self, batch: Batch, size: int, resident: jax.Array | None = None) -> Batch:
        """With uint8 `images` in place of `crops`. It runs on the device, in the compiled step."""

        def image(crop: dict[str, Any]) -> jax.Array:
            pixels = jnp.asarray(crop.get("pixels", jnp.zeros((size, size, 3))), jnp.float32)
            for window in crop.get("windows", ()):
                pixels = window.drawn_onto(pixels, resident)
            for occluder in crop.get("occluders", ()):
                pixels = occluder.painted_on(pixels)
            if self.photometric:
                pixels = self.photometric.apply(pixels, crop["changes"])
            return pixels.round().clip(0, 255).astype(jnp.uint8)

        rest = {key: value for key, value in batch.items() if key != "crops"}
        if "crops" not in batch:
            return rest
        if batch["crops"].keys() == {"pixels"}:
            return rest | {"images": batch["crops"]["pixels"]}
        return rest | {"images": jax.vmap(image)(batch["crops"])}


def _narrowed(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype == float else array


UNCHANGED = Augmentation(GeometricAugmentation(flip=0, rotate=0, zoom=0, shift=0))
