"""`hpe_jax.load` and what it returns."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpe_jax.geometry.boxes import box_of, is_proper, is_within
from hpe_jax.geometry.camera import Lens
from hpe_jax.inference.posing.batching import in_batches
from hpe_jax.inference.posing.detection import (
    DETECT_SIZE,
    MOST_HEADS,
    Detector,
    OwnDetector,
    detect_size_for,
    find_heads,
)
from hpe_jax.inference.posing.from_landmarks import read_clouds, read_points
from hpe_jax.inference.posing.refinement import (
    Predictions,
    locator_of,
    read_boxes,
    read_located,
)
from hpe_jax.inference.results import Frame, Head, Poses, heads_of
from hpe_jax.io.ahead import PICTURE_THREADS, delayed, work_ahead
from hpe_jax.io.pictures import as_picture, read_reduced
from hpe_jax.weights.names import DEFAULT_DETECTOR, DEFAULT_MODEL, DEFAULT_VERIFIER
from hpe_jax.weights.opening import open_model
from hpe_jax.weights.predictor import Predictor

if TYPE_CHECKING:
    from flax import nnx

    from hpe_jax.weights import Model

PathLike = str | os.PathLike[str]


def load(
    model: PathLike = DEFAULT_MODEL,
    network: "nnx.Module | None" = None,
    *,
    detector: PathLike | OwnDetector = DEFAULT_DETECTOR,
    detect_size: int | None = None,
    verifier: PathLike | None = DEFAULT_VERIFIER,
) -> "Estimator":
    """A bundled model by name, a model or run folder, or an `.onnx` file of `hpe export`.

    Args:
        model: The model that gives the poses.
        network: An instance of your own architecture, if the model is one.
        detector: A trained or exported detector, or any function from an RGB array to
            `(x0, y0, x1, y1)` boxes.
        detect_size: The long side at which pictures are searched. Heads from 12 px there are found.
            By default it is 384, and up to three times that for a large photo.
        verifier: A trained or exported verifier, or None or "none" to go without one. It checks
            the finds of any detector but a function.
    """
    return Estimator(open_model(model, network), detector, detect_size, verifier)


class Estimator:
    """Poses from pictures, videos or landmarks.

    A model that cannot locate heads has them found, followed and landmarked by compact360.
    """

    def __init__(
        self,
        model: Predictor,
        detector: PathLike | OwnDetector = DEFAULT_DETECTOR,
        detect_size: int | None = None,
        verifier: PathLike | None = DEFAULT_VERIFIER,
    ) -> None:
        if (role := model.usage.role) != "model":
            raise ValueError(f"this model is a {role} and gives no poses: pass it as the {role}")
        if detect_size is not None and not 96 <= detect_size <= 4096:
            raise ValueError(f"expected a detect size from 96 to 4096, got {detect_size}")
        self.predictor, self._given_detector, self._detect_size = model, detector, detect_size
        self._verifier = None if str(verifier).lower() == "none" else verifier

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.predictor, self._given_detector, self._detect_size, self._verifier)

    @cached_property
    def model(self) -> "Model":
        """The model in JAX, with its config, its Flax module and its weights."""
        return self.predictor.in_jax()

    @property
    def params(self) -> dict[str, Any]:
        """The model's weights, for `apply`."""
        return self.model.params

    def apply(self, params: dict[str, Any], inputs: Any) -> Any:
        """The model as a pure function: see `Model.apply`."""
        return self.model.apply(params, inputs)

    def __call__(
        self, image: Any, boxes: Any = None, *, fov: float | None = None, intrinsics: Any = None
    ) -> list[Head]:
        """The heads in a picture, the surest first; or one for each `(x0, y0, x1, y1)`, in order.

        `image` is a path, a PIL image or an RGB uint8 array. With the horizontal `fov` in degrees,
        or `intrinsics` as a 3 × 3 matrix or `(fx, fy, cx, cy)`, poses are in the camera's frame.
        """
        lens = Lens(fov, intrinsics)
        pixels, zoom = self._searched(image) if boxes is None else (as_picture(image), 1)
        camera = lens.matrix(zoom * pixels.shape[1], zoom * pixels.shape[0])
        if boxes is None:
            found = find_heads(self.locator, self._detector_for(zoom * max(pixels.shape)), pixels)
            found = found._replace(box=zoom * found.box, landmarks=zoom * found.landmarks)
            return heads_of(self._posed(found, pixels), camera)
        boxes = _as_boxes(boxes)
        if not is_within(boxes, pixels).all():
            raise ValueError("a box lies wholly outside the picture")
        if not len(boxes):
            return []
        if self.relocates:
            found = self._posed(read_boxes(self.locator, [pixels] * len(boxes), boxes), pixels)
        else:
            found = Predictions.of_poses(self._rotations(pixels, boxes), boxes)
        return heads_of(found, camera, boxes)

    def batch(
        self, images: Iterable[Any], boxes: Iterable[Any] | None = None, **lens: Any
    ) -> Iterator[list[Head]]:
        """Each picture's heads, in order, as the call gives them. A few are worked on ahead.

        `boxes` has the boxes of each picture, or None for one in which heads are to be found.
        """
        if isinstance(images, str | os.PathLike) or getattr(images, "ndim", None) == 3:
            raise ValueError("expected several pictures; call the estimator itself for one")
        pairs = zip(images, repeat(None)) if boxes is None else zip(images, boxes, strict=True)
        jobs = (partial(self, *pair, **lens) for pair in pairs)
        return (future.result() for future in work_ahead(jobs, PICTURE_THREADS))

    def track(
        self,
        video: PathLike | int | Iterable[tuple[float, Any]],
        *,
        smooth: bool = True,
        look_ahead: bool | None = None,
        fov: float | None = None,
        intrinsics: Any = None,
    ) -> Iterator[Frame]:
        """Every frame with its heads, as it is read.

        `video` is a file, a camera's number, or your own pairs of a time in seconds and a picture.
        With `look_ahead`, the default for a file, smoothing waits for eight more frames and so has
        no lag.
        """
        from hpe_jax.inference.tracking.smoothing import LOOK_AHEAD
        from hpe_jax.inference.tracking.tracker import Track, Tracker
        from hpe_jax.io.video import timed_frames

        lens, tracker = Lens(fov, intrinsics), Tracker(self.locator, self.detector)
        frames = timed_frames(video) if isinstance(video, str | os.PathLike | int) else video
        if look_ahead is None:
            look_ahead = isinstance(video, str | os.PathLike) and Path(video).expanduser().is_file()

        def measured() -> Iterator[tuple[float, np.ndarray, Predictions, list[Track]]]:
            for number, (time, image) in enumerate(frames):
                found, tracks = tracker.update(time, pixels := as_picture(image))
                found = self._posed(found, pixels)
                if smooth:
                    for track, pose in zip(tracks, found.rotation, strict=True):
                        track.smoother.add(number, time, pose)
                yield time, pixels, found, tracks

        delay = LOOK_AHEAD if smooth and look_ahead else 0
        for number, (time, pixels, found, tracks) in enumerate(delayed(measured(), delay)):
            if smooth and tracks:
                poses = [track.smoother.at(number) for track in tracks]
                found = found._replace(rotation=np.array(poses, np.float32))
            camera = lens.matrix(*pixels.shape[1::-1])
            heads = heads_of(found, camera, tracks=[track.number for track in tracks])
            yield Frame(number, time, heads, pixels)

    def from_landmarks(
        self, points: Any, *, image_size: Any = None, image: Any = None, check_axes: bool = True
    ) -> Poses:
        """The poses of (..., count, 3) landmarks with x right and y down; z may point either way.

        Coordinates are pixels or any one unit. MediaPipe's are divided by the picture's width and
        height, and need `image_size=(width, height)`. GADS-Hybrid needs the `image` as well.
        Faces that look mirrored, upside down or squeezed are refused, unless `check_axes` is off.
        """
        usage = self.predictor.usage
        if usage.landmarks is None:
            raise ValueError("this model reads pictures; for landmarks, load gads-68 or gads-mesh")
        if (usage.image_size is None) != (image is None):
            raise ValueError(f"this model needs {'image= too' if image is None else 'no image'}")
        picture = None if image is None else as_picture(image)
        return read_points(self.predictor, points, image_size, picture, check_axes)

    @property
    def relocates(self) -> bool:
        """Whether heads are located even where boxes are given."""
        return bool(self.predictor.usage.locates or self.predictor.usage.landmarks)

    @cached_property
    def locator(self) -> Predictor:
        """The model that finds each head's centre, size and landmarks."""
        usage = self.predictor.usage
        if usage.landmarks and usage.landmarks.layout.count != 68:
            raise ValueError(
                f"this model reads {usage.landmarks.layout.count} landmarks, and the built-in "
                "landmarker gives 68: give it your own landmarks"
            )
        return locator_of(self.predictor)

    @cached_property
    def detector(self) -> Detector | OwnDetector:
        if callable(given := self._given_detector):
            return lambda picture: _as_boxes(given(picture))
        verifier = None if self._verifier is None else _open_as("verifier", self._verifier)
        return Detector(_open_as("detector", given), verifier, self._detect_size or DETECT_SIZE)

    def _detector_for(self, long_side: int) -> Detector | OwnDetector:
        if self._detect_size or not isinstance(self.detector, Detector):
            return self.detector
        return replace(self.detector, size=detect_size_for(long_side))

    def _searched(self, image: Any) -> tuple[np.ndarray, int]:
        """The picture and how many times it was reduced, which makes decoding much quicker."""
        is_ours = self.predictor is self.locator and isinstance(self.detector, Detector)
        if not (is_ours and isinstance(image, str | os.PathLike)):
            return as_picture(image), 1
        # The smallest head that the detector finds then has 20 px or more.
        return read_reduced(
            Path(image).expanduser().read_bytes(), image, 5 * (self._detect_size or DETECT_SIZE)
        )

    def _posed(self, found: Predictions, pixels: np.ndarray) -> Predictions:
        """The located heads with this model's poses."""
        if self.predictor is self.locator or not len(found.box):
            return found
        if self.predictor.usage.locates:
            return read_located(self.predictor, [pixels] * len(found.box), found)
        if self.predictor.usage.landmarks:
            poses = read_clouds(self.predictor, found.landmarks, pixels).rotation
        else:
            poses = self._rotations(pixels, box_of(found.landmarks))
        return found._replace(rotation=poses, error_deg=found.error_deg * np.nan)

    def _rotations(self, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        model = self.predictor
        return in_batches(
            lambda rows: model.rotations({"images": model.crops(pixels, boxes[rows])}),
            len(boxes),
            model.batch_sizes,
        )


def _open_as(role: str, name: PathLike) -> Predictor:
    if (model := open_model(name)).usage.role != role:
        raise ValueError(f"{name}: is not a {role}; recipe head-{role} trains one")
    return model


def _as_boxes(boxes: Any) -> np.ndarray:
    expected = "expected boxes as a list of (x0, y0, x1, y1) in pixels, with x0 < x1 and y0 < y1"
    try:
        array = np.asarray(boxes, float)
    except (TypeError, ValueError):
        raise ValueError(expected) from None
    if array.shape in ((0,), (0, 4)):
        return np.zeros((0, 4))
    if (
        array.ndim != 2
        or array.shape[1] != 4
        or not is_proper(array).all()
        or (np.abs(array).max(1) < 2).any()
    ):
        raise ValueError(expected)
    if len(array) > MOST_HEADS:
        raise ValueError(f"got {len(array)} boxes, and the limit is {MOST_HEADS} a picture")
    return array
