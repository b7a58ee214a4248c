"""Protocols: which samples are trained on, which are scored, and how they are cropped."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpe_jax.data.dataset import Dataset
from hpe_jax.geometry.crop import PUBLISHED_CROP, CropRule

Choice = Callable[[Dataset], Dataset]
Division = Callable[[Dataset], np.ndarray]

# Eight people who are in no other video.
_BIWI_TEST_VIDEOS = ("01", "04", "08", "11", "14", "17", "20", "23")
_FRONTAL_DATASETS = ("aflw2000", "biwi", "300w_lp")


@dataclass(frozen=True)
class Protocol:
    name: str
    description: str
    datasets: tuple[str, ...] | None
    """Those it is defined for; None is any."""
    train: Choice | None
    test: Choice
    crop: CropRule | None = None
    """Takes the place of the model's own crop rule."""
    leaks: bool = False
    """Whether near copies of test samples are on the training side."""
    is_fold: bool = False
    """Whether it is one of a set that holds out every sample once."""
    subject: str | None = None
    """A group that a dataset must have for the protocol to be for it."""

    def is_for(self, dataset: Dataset) -> bool:
        named = self.datasets is None or dataset.name in self.datasets
        return named and (self.subject is None or self.subject in dataset["group"])


class Split(NamedTuple):
    """The samples on one side of a protocol."""

    samples: Dataset
    protocol: Protocol

    @property
    def frontal(self) -> bool:
        """Whether angles are scored on the solution with |yaw| ≤ 90°, as the labels are."""
        return self.samples.name in _FRONTAL_DATASETS


def _everything(dataset: Dataset) -> Dataset:
    return dataset


def _benchmark(dataset: Dataset) -> Dataset:
    return dataset.select(dataset["in_benchmark"])


def _published_boxes(dataset: Dataset) -> Dataset:
    dataset = _benchmark(dataset)
    return dataset.with_column("box", dataset["published_box"])


def _biwi_as_published(dataset: Dataset) -> Dataset:
    if not dataset["in_benchmark"].any():
        raise ValueError(
            f"{dataset.source}: protocol biwi-subset needs its frames: --frame-list FILE"
        )
    dataset = _published_boxes(dataset)
    dataset = dataset.with_column("rotation", dataset["published_rotation"])
    return dataset.with_column("ray", np.broadcast_to(np.eye(3), (len(dataset), 3, 3)))


def _divided(is_test: Division) -> tuple[Choice, Choice]:
    return lambda data: data.select(~is_test(data)), lambda data: data.select(is_test(data))


def _in_folders(*folders: str) -> Division:
    return lambda data: data.where("file", lambda file: file.partition("/")[0] in folders)


def _three_in_ten_groups(dataset: Dataset) -> np.ndarray:
    return np.isin(dataset.rows, dataset.split_by_group(0.3)[1].rows)


def _three_in_ten_pictures(dataset: Dataset) -> np.ndarray:
    return dataset.where(
        "file",
        lambda file: (
            int(hashlib.sha256(file.encode(errors="surrogateescape")).hexdigest(), 16) % 10 < 3
        ),
    )


def _in_fold(fold: int, folds: int) -> Division:
    def is_held(dataset: Dataset) -> np.ndarray:
        if len(groups := dataset.ranked_groups()) < folds:
            raise ValueError(
                f"{dataset.source}: has {len(groups)} photos, people or sequences, "
                f"too few for {folds} folds"
            )
        return dataset.where("group", set(groups[fold - 1 :: folds]).__contains__)

    return is_held


CROSS_VALIDATION = "cross-validation"
PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("all", "every sample", None, _everything, _everything),
        Protocol(
            "clean",
            "the faces within ±99°, cropped by the model's rule from the box of the 68 landmarks",
            ("aflw2000",),
            None,
            _benchmark,
        ),
        Protocol(
            "6drepnet",
            "the faces within ±99°, with 6DRepNet's published crop",
            ("aflw2000",),
            None,
            _published_boxes,
            PUBLISHED_CROP,
        ),
        Protocol(
            "biwi-calibrated",
            "every frame, in the colour camera's frame, with boxes round the labelled centre",
            ("biwi",),
            None,
            _everything,
        ),
        Protocol(
            "biwi-subset",
            "the listed frames, cropped from the listed boxes, in the depth camera's frame",
            ("biwi",),
            None,
            _biwi_as_published,
            CropRule(PUBLISHED_CROP.scale, "short"),
        ),
        Protocol(
            "biwi-70-30",
            f"calibrated; videos {', '.join(_BIWI_TEST_VIDEOS)} to test on, the rest to train on",
            ("biwi",),
            *_divided(_in_folders(*_BIWI_TEST_VIDEOS)),
        ),
        Protocol(
            "panoptic-sequences",
            "30% of the sequences present to test on, the rest to train on",
            ("panoptic",),
            *_divided(_three_in_ten_groups),
        ),
        Protocol(
            "random-70-30",
            "a random 30% of the pictures to test on, as in the 6DRepNet360 paper",
            ("panoptic", "300w_lp"),
            *_divided(_three_in_ten_pictures),
            leaks=True,
        ),
        Protocol(
            CROSS_VALIDATION,
            "every sample, by the run that held it out",
            None,
            None,
            _everything,
        ),
        Protocol(
            "toy",
            "1,000 drawn heads to train on and 200 to test on",
            ("toy",),
            *_divided(_in_folders("test")),
        ),
    )
}
DEFAULT_PROTOCOLS = {"aflw2000": "clean", "biwi": "biwi-calibrated", "toy": "toy"}


def find_protocol(name: str) -> Protocol | None:
    """One of `PROTOCOLS`, `fold-I-of-K` or `subject-NAME`, or None if `name` is none of those."""
    if match := re.fullmatch(r"fold-(\d+)-of-(\d+)", name, re.IGNORECASE):
        fold, folds = map(int, match.groups())
        if not 1 <= fold <= folds > 1:
            raise ValueError(f"protocol {name}: needs 2 or more folds, which are counted from 1")
        return Protocol(
            f"fold-{fold}-of-{folds}",
            f"part {fold} of {folds}, in whole groups, to test on, the rest to train on",
            None,
            *_divided(_in_fold(fold, folds)),
            is_fold=True,
        )
    if match := re.fullmatch(r"subject-(.+)", name, re.IGNORECASE):
        subject = match[1]
        return Protocol(
            f"subject-{subject}",
            f"{subject} to test on, the rest to train on",
            None,
            *_divided(lambda dataset: dataset["group"] == subject),
            is_fold=True,
            subject=subject,
        )
    return PROTOCOLS.get(name.lower())
