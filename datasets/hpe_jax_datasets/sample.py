"""One labelled head, the same for every dataset."""

from dataclasses import dataclass, field

import numpy as np
import tensorflow_datasets as tfds

NO_POSE = np.full((3, 3), np.nan)


@dataclass(frozen=True)
class Sample:
    """Positions are in pixels of the original picture. What a dataset lacks is NaN."""

    file: str
    """The original picture, relative to the dataset's folder."""
    group: str
    """The photo, video or sequence. Samples of one group are not independent."""
    image: bytes
    """The encoded picture, or the part of it round the head."""
    rotation: np.ndarray
    """Head to camera coordinates; `NO_POSE` in an unlabelled dataset."""
    box: np.ndarray
    """The face's box: that of its 68 landmarks, wherever those are known."""
    landmarks: np.ndarray = field(default_factory=lambda: np.full((68, 3), np.nan))
    ray: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Viewing ray to camera coordinates: a crop shows the pose `rayᵀ·rotation`."""
    placement: np.ndarray = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))
    """Where `image` lies in the original: its left, its top, and the size of one of its pixels."""
    published_box: np.ndarray = field(default_factory=lambda: np.full(4, np.nan))
    """The box from which the published protocol crops."""
    published_rotation: np.ndarray = field(default_factory=lambda: np.full((3, 3), np.nan))
    """The label that the published protocol scores against, where that is not `rotation`."""
    in_benchmark: bool = True
    """False for samples that the dataset's usual benchmark leaves out."""

    def numeric_labels(self) -> np.ndarray:
        """One row of `NUMERIC_LABELS`."""
        values = tuple(getattr(self, name) for name in NUMERIC_LABELS.names or ())
        return np.array(values, NUMERIC_LABELS)


NUMERIC_LABELS = np.dtype(
    [
        ("rotation", "<f4", (3, 3)),
        ("box", "<f4", (4,)),
        ("landmarks", "<f4", (68, 3)),
        ("ray", "<f4", (3, 3)),
        ("placement", "<f4", (3,)),
        ("published_box", "<f4", (4,)),
        ("published_rotation", "<f4", (3, 3)),
        ("in_benchmark", "?"),
    ],
    align=True,
)


def features() -> tfds.features.FeaturesDict:
    numeric = {
        name: tfds.features.Tensor(
            shape=kind.shape, dtype=kind.base.type, encoding="bytes" if kind.shape else "none"
        )
        for name, (kind, *_) in (NUMERIC_LABELS.fields or {}).items()
    }
    return tfds.features.FeaturesDict(
        {
            "file": tfds.features.Text(),
            "group": tfds.features.Text(),
            "image": tfds.features.Image(shape=(None, None, 3)),
            **numeric,
        }
    )
