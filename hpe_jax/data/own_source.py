"""A user's own data source, such as a list, a Grain source or a PyTorch dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpe_jax.data.dataset import Dataset
from hpe_jax.geometry.boxes import box_of, box_of_head_picture, is_proper
from hpe_jax.io.pictures import as_picture
from hpe_jax_datasets.sample import NUMERIC_LABELS, Sample


def from_samples(samples: Sequence[Mapping[str, Any]]) -> Dataset:
    """A dataset of mappings with a `rotation` and an `image`, `landmarks` or both.

    `image` is a path, a PIL image or an RGB uint8 array. Optional: `box` (default: that of the
    landmarks, or the middle of the picture), `file` (the index) and `group` (the file).
    """
    if len(samples) == 0:
        raise ValueError("the data source is empty")
    pictures = _OwnPictures(samples)
    labels = np.empty(len(samples), NUMERIC_LABELS)
    files, groups = [], []
    for index in range(len(samples)):
        sample = _checked(index, samples[index], pictures)
        labels[index] = sample.numeric_labels()
        files.append(sample.file)
        groups.append(sample.group)
    return Dataset.of(
        labels,
        files,
        groups,
        name="own",
        source="your data source",
        terms="the user's own",
        read_picture=pictures,
        has_pictures="image" in samples[0],
    )


def _checked(index: int, given: Mapping[str, Any], pictures: "_OwnPictures") -> Sample:
    def array(key: str, shape: tuple[int, ...]) -> np.ndarray:
        if np.shape(given.get(key, ())) != shape:
            raise ValueError(f"sample {index}: expected {key!r} of shape {shape}")
        return np.asarray(given[key], float)

    if not isinstance(given, Mapping):
        raise ValueError(f"sample {index}: expected a mapping, got {type(given).__name__}")
    rotation = array("rotation", (3, 3))
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-2) or np.linalg.det(rotation) < 0:
        raise ValueError(f"sample {index}: 'rotation' is not a rotation matrix")
    landmarks = array("landmarks", (68, 3)) if "landmarks" in given else np.full((68, 3), np.nan)
    if "box" in given:
        box = array("box", (4,))
    elif np.isfinite(landmarks).all():
        box = box_of(landmarks)
    else:
        box = box_of_head_picture(pictures(index))
    if not is_proper(box):
        raise ValueError(f"sample {index}: the box {box} is empty; expected (x0, y0, x1, y1)")
    file = str(given.get("file", index))
    return Sample(file, str(given.get("group", file)), b"", rotation, box, landmarks)


@dataclass(frozen=True)
class _OwnPictures:
    samples: Sequence[Mapping[str, Any]]

    def __call__(self, row: int) -> np.ndarray:
        try:
            return as_picture(self.samples[row].get("image"))
        except ValueError as error:
            raise ValueError(f"sample {row}, 'image': {error}") from None
